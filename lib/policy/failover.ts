import type { Lineage } from '../issuance-records.ts';
import type { FailureCode } from '../reasons.ts';
import type { Issuer, Target, Wanted } from '../records.ts';
import { HOUR, MINUTE } from '../time.ts';
import { outlasts } from './budget.ts';
import { canResume } from './issuance.ts';
import { deadlineOf, expiryOf } from './timing.ts';

/** The rule's order, except that an issuer which may already have issued the certificate comes first. */
export function issuersToTry({ order }: Lineage, wanted: Wanted, issuers: Map<string, Issuer>, now: number): Issuer[] {
  const isOwed = ({ accountUrl }: Issuer): number =>
    Number(order?.finalizing === true && canResume(order, wanted, accountUrl, now));
  return wanted.issuers.flatMap((name) => issuers.get(name) ?? []).sort((a, b) => isOwed(b) - isOwed(a));
}

/** Another CA helps when this one is at fault or forbidden, or its limit would outlast the certificate. It cannot mend our DNS. */
export function mayFailOver(
  { reason, until }: { reason: FailureCode; until: number | undefined },
  { order }: Lineage,
  target: Target,
  now: number,
): boolean {
  // A certificate that may exist already is waited for, and for longer while the Secret has a good one.
  const patience = now < expiryOf(target.seen, now) - 6 * HOUR ? 6 * HOUR : 15 * MINUTE;
  const owed = order?.finalizing === true && now < order.placedAt + patience;
  if (owed) return false;
  if (reason === 'CaRateLimited' || reason === 'BudgetSpent') {
    return outlasts(until ?? now, deadlineOf(target, now), now);
  }
  return ['CaUnavailable', 'CaPaused', 'CertificateRejected', 'CaaForbids'].includes(reason);
}
