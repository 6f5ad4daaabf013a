import type { CertificateView } from '../lib/api/certificate-views.ts';
import type { FleetView } from '../lib/api/fleet-views.ts';
import { callApi, certificatePath } from './api-client.ts';
import { type Output, print, printable, relative, table } from './output.ts';

export async function status(reference: string | undefined, options: Output): Promise<void> {
  if (reference === undefined) {
    const { body } = await callApi<FleetView>('GET', '/v1/status');
    return print(options, body, () => describeFleet(body));
  }
  const { body } = await callApi<CertificateView>('GET', certificatePath(reference));
  print(options, body, () => describeCertificate(body));
}

function describeFleet({ healthy, paused, lastTickAt, clusters }: FleetView): string {
  const headline = `The fleet ${healthy ? 'is healthy' : 'needs attention'}${paused ? ', and is paused' : ''}. Last tick: ${relative(lastTickAt)}.`;
  if (clusters.length === 0) return `${headline}\nNo cluster is registered yet: see \`certfleet clusters add --help\`.`;
  const header = ['CLUSTER', 'STATE', 'SCANNED', 'MANAGED', 'FAILING', 'EXPIRED', 'UNMANAGED'];
  const rows = clusters.map((cluster) => {
    const { managed, failing, expired, unmanaged } = cluster.certificates;
    return [cluster.name, stateOf(cluster), relative(cluster.lastScan?.at), managed, failing, expired, unmanaged];
  });
  const troubles = clusters.flatMap(({ name, lastScan }) =>
    lastScan?.error ? `${name}: ${printable(lastScan.error.message)}\nFix: ${lastScan.error.fix}` : [],
  );
  const warnings = clusters.flatMap(
    ({ name, lastScan }) => lastScan?.warnings.map((warning) => `${name}: ${printable(warning)}`) ?? [],
  );
  return [headline, table([header, ...rows]), ...troubles, ...warnings].join('\n\n');
}

function stateOf({ stale, paused, lastScan }: FleetView['clusters'][number]): string {
  if (stale) return 'stale';
  if (lastScan?.error) return 'failing';
  if (paused) return 'paused';
  return lastScan ? 'ok' : 'new';
}

function describeCertificate(item: CertificateView): string {
  const when = (time: string | null): string | null => time && `${time.replace(/\.\d+/, '')} (${relative(time)})`;
  const fields = {
    Certificate: `${item.cluster}/${item.namespace}/${item.secret}`,
    Status: item.paused ? `${item.status} (paused)` : item.status,
    Names: item.names.join(', '),
    Managed: item.managed ? `yes, with issuer ${item.issuer}` : 'no',
    Owner: item.owner,
    'Used by': item.usedBy.map(({ kind, namespace, name }) => `${kind} ${namespace}/${name}`).join(', '),
    Warnings: item.warnings.join(' '),
    Defect: item.defect,
    Key: item.keyKind,
    Serial: item.serial,
    Expires: when(item.notAfter),
    Due: when(item.renewAt),
    Renewed: when(item.renewedAt),
    Reason: item.reason && `${item.reason}: ${item.message}`,
    Fix: item.fix,
    Link: item.link ?? item.renewalWindow?.explanationUrl,
    Rival: item.rival && `${item.rival.manager ?? 'unknown'}, last seen ${relative(item.rival.at)}`,
    Attempts: item.attempts,
    'Next attempt': when(item.nextAttemptAt),
  };
  return table(Object.entries(fields).flatMap(([label, value]) => (value ? [[`${label}:`, value]] : [])));
}
