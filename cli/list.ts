import type { CertificateView } from '../lib/api/certificate-views.ts';
import { readAll } from './api-client.ts';
import { type Output, print, relative, table } from './output.ts';

export async function list({ output, ...filters }: Output & Record<string, string>): Promise<void> {
  const items = await readAll<CertificateView>('/v1/certificates', filters);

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
