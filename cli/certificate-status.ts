import type { CertificateView, HistoryView } from '../lib/api/certificate-views.ts';
import { callApi, readAll } from './api-client.ts';
import { STATUS_TONES } from './certificate-table.ts';
import { EXIT } from './exit-codes.ts';
import { absoluteAndRelative, type Cell, indent, type Output, print, relative, table } from './output.ts';
import { certificatePath, referenceOf } from './selection.ts';

const MOST_ATTEMPTS = 10;

export async function certificateStatus(reference: string, options: Output): Promise<void> {
  const path = certificatePath(reference);
  const [{ body: item }, history] = await Promise.all([
    callApi<CertificateView>('GET', path),
    readAll<HistoryView>(`${path}/history`),
  ]);
  print(options, { ...item, history }, () =>
    [describe(item), history.length > 0 && `Recent attempts:\n${indent(describeAttempts(history))}`]
      .filter(Boolean)
      .join('\n\n'),
  );
  if (item.alarms.length > 0 || STATUS_TONES[item.status] === 'bad') process.exitCode = EXIT.trouble;
}

function describe(item: CertificateView): string {
  const { status, rule, renewalWindow: window, rival } = item;
  const when = (time: string | null): string | null => time && absoluteAndRelative(time);
  const fields: Record<string, Cell | null | undefined> = {
    Certificate: referenceOf(item),
    Status: { text: item.paused ? `${status} (paused)` : status, tone: STATUS_TONES[status] },
    Reason: item.reason && `${item.reason}: ${item.message}`,
    Fix: item.fix,
    Link: item.link ?? window?.explanationUrl,
    Stale: status === 'stale' ? 'The cluster has no recent, complete scan. `certfleet status` says why.' : null,
    Alarms: item.alarms.join(', '),
    'Silenced until': when(item.silencedUntil),
    Warnings: item.warnings.join(' '),
    Defect: item.defect,
    Names: item.names.join(', '),
    Managed: item.managed ? `yes, with issuer ${item.issuer}` : 'no',
    Rule:
      rule &&
      `rules[${rule.index}]: namespaces ${rule.namespaces.join(', ')}; issuers ${rule.issuers.join(', ')}; adopt ${rule.adopt}`,
    Owner: item.owner,
    'Used by': item.usedBy.map(({ kind, namespace, name }) => `${kind} ${namespace}/${name}`).join(', '),
    Rival: rival && `${rival.manager ?? 'unknown'}, last seen ${relative(rival.at)}`,
    Key: item.keyKind,
    Serial: item.serial,
    Expires: when(item.notAfter),
    'Next renewal': when(item.renewAt),
    "CA's window": window && `${when(window.start)} to ${when(window.end)}`,
    Requested: when(item.requestedAt),
    Renewed: when(item.renewedAt),
    'Failures in a row': item.attempts,
    'Next attempt': when(item.nextAttemptAt),
  };
  return table(Object.entries(fields).flatMap(([label, value]) => (value ? [[`${label}:`, value]] : [])));
}

function describeAttempts(history: HistoryView[]): string {
  const rows = history
    .slice(0, MOST_ATTEMPTS)
    .map(({ at, cause, caller, step, outcome, reason, message, serial, issuer }): Cell[] => [
      relative(at),
      caller ? `${cause} (${caller})` : cause,
      { text: outcome, tone: outcome === 'failed' || outcome === 'lost' ? 'bad' : 'good' },
      step,
      reason ? `${reason}: ${message}` : [serial && `serial ${serial}`, issuer].filter(Boolean).join(' from '),
    ]);
  return table([['WHEN', 'CAUSE', 'OUTCOME', 'STEP', 'DETAIL'], ...rows]);
}
