import type { Cluster, Scan, Status, Summary, Target } from '../records.ts';
import { DAY, HOUR, MINUTE, parseDuration } from '../time.ts';
import { type Context, decide, type Decision } from './decide.ts';
import { setbackOf } from './plan.ts';
import { expiryOf, isHopeless, isNearExpiry, renewalTime } from './timing.ts';
import { hasCome, isLeased } from './waking.ts';

/** No scan comes sooner than a tick. */
export function scanInterval(cluster: Cluster, tickInterval: number): number {
  return Math.max(parseDuration(cluster.settings.scanInterval), tickInterval);
}

/** Worked out when asked, so it turns true even when nothing at all is running. */
export function isStale(cluster: Cluster, scan: Scan | undefined, tickInterval: number, now: number): boolean {
  return now > (scan?.completeAt ?? cluster.createdAt) + 3 * scanInterval(cluster, tickInterval);
}

export function statusOf(target: Target, decision: Decision, stale: boolean, now: number): Status {
  const { seen, request } = target;
  const wanting = decision.action === 'renew';
  if (hasCome(seen?.leaf?.notAfter, now)) return 'expired';
  if (stale) return 'stale';
  if (isFailing(target, decision, now)) return 'failing';
  if (wanting && !target.waiting?.why && (request || isLeased(target, now) || (target.queuedUntil ?? 0) > now)) {
    return 'renewing';
  }
  if (seen?.defect) return 'invalid';
  // A certificate that someone else should have renewed by now is due too.
  return wanting || (decision.action === 'leave' && seen?.leaf && now >= renewalTime(seen.leaf)) ? 'due' : 'ok';
}

function isFailing(target: Target, { action }: Decision, now: number): boolean {
  return target.unreadable !== undefined || (action === 'renew' && setbackOf(target, now) !== undefined);
}

/** Still due after a quarter of the time that there was to renew it in: at least 15 minutes, and at most a day. */
export function isOverdue({ seen }: Target, decision: Decision, now: number): boolean {
  const deadline = expiryOf(seen, now);
  if (decision.action !== 'renew' || isHopeless(deadline, now)) return false;
  return now > decision.renewAt + Math.min(DAY, Math.max(15 * MINUTE, (deadline - decision.renewAt) / 4));
}

/** Only a certificate that is managed or in use is worth an alarm. */
export function isExpiring({ seen, uses }: Target, { action }: Decision, now: number): boolean {
  return (action !== 'leave' || uses !== undefined) && seen?.leaf !== undefined && isNearExpiry(seen.leaf, now);
}

export function summarize(targets: Target[], context: Context, now: number): Summary {
  const summary: Summary = {
    managed: 0,
    unmanaged: 0,
    failing: 0,
    expired: 0,
    overdue: 0,
    nearExpiry: 0,
    expiries: {},
  };
  for (const target of targets) {
    const decision = decide(target, context, now);
    if (isFailing(target, decision, now)) summary.failing++;
    if (isExpiring(target, decision, now)) summary.nearExpiry++;
    if (decision.action === 'leave') {
      summary.unmanaged++;
      continue;
    }
    summary.managed++;
    if (isOverdue(target, decision, now)) summary.overdue++;
    if (hasCome(target.seen?.leaf?.notAfter, now)) summary.expired++;
    if (target.seen?.leaf) {
      const hour = Math.floor(target.seen.leaf.notAfter / HOUR) * HOUR;
      summary.expiries[hour] = (summary.expiries[hour] ?? 0) + 1;
    }
  }
  return summary;
}

/** How many of a summary's managed certificates have expired by then, to the hour. */
export function expiringBy(summary: Summary | undefined, moment: number): number {
  return Object.entries(summary?.expiries ?? {})
    .filter(([hour]) => Number(hour) + HOUR <= moment)
    .reduce((total, [, count]) => total + count, 0);
}
