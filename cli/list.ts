import type { CertificateView } from '../lib/api/certificate-views.ts';
import { callApi } from './api-client.ts';
import { type Output, print, relative, table } from './output.ts';

export async function list({ output, ...filters }: Output & Record<string, string>): Promise<void> {
  const items: CertificateView[] = [];
  let cursor: string | undefined;
  do {
    const query = new URLSearchParams({ ...filters, limit: '500', ...(cursor && { cursor }) });
    const { body } = await callApi<{ items: CertificateView[]; cursor?: string }>(
      'GET',
      `/v1/certificates?${query.toString()}`,
    );
    items.push(...body.items);
    cursor = body.cursor;
  } while (cursor);

  const header = ['CERTIFICATE', 'NAMES', 'STATUS', 'EXPIRES', 'RENEWS', 'REASON'];
  print({ output }, { items }, () =>
    items.length > 0 ? table([header, ...items.map(row)]) : 'No certificates found.',
  );
}

function row(item: CertificateView): string[] {
  const { cluster, namespace, secret, names, status, notAfter, reason, owner } = item;
  const [first = '-', ...others] = names;
  return [
    `${cluster}/${namespace}/${secret}`,
    others.length > 0 ? `${first} +${others.length}` : first,
    status,
    relative(notAfter),
    renewal(item),
    reason === 'OwnedElsewhere' ? `${reason} (${owner})` : (reason ?? ''),
  ];
}

function renewal({ managed, paused, renewAt, nextAttemptAt }: CertificateView): string {
  if (!managed) return 'no';
  if (paused) return 'paused';
  const time = nextAttemptAt ?? renewAt;
  return time && Date.parse(time) <= Date.now() ? 'now' : relative(time);
}
