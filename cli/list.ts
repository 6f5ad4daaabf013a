import { certificateRows } from './certificate-table.ts';
import { type Output, printList } from './output.ts';
import { type Filters, selectCertificates } from './selection.ts';

export async function list(selectors: string[], options: Output & Filters): Promise<void> {
  const items = await selectCertificates(selectors, options);
  printList(options, items, certificateRows(items), 'No certificates found.');
}
