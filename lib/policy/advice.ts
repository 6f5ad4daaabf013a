// ACME Renewal Information (RFC 9773): the CA's advice on when to renew.
import type { Leaf } from '../pki/contents.ts';
import type { Advice, Target } from '../records.ts';
import { DAY, HOUR, MINUTE } from '../time.ts';

export const DEFAULT_POLL = 6 * HOUR;

/** The advice on the certificate that the Secret holds now. */
export function adviceOn({ advice, seen }: Target): Advice | undefined {
  return advice && advice.fingerprint === seen?.leaf?.fingerprint ? advice : undefined;
}

/** When to ask: as soon as a certificate is seen, then when the CA said, and no more once it has expired or been replaced. */
export function adviceTime(target: Target, now: number): number | undefined {
  const { seen, replaced } = target;
  if (!seen?.leaf?.renewalId || seen.defect || now >= seen.leaf.notAfter) return undefined;
  return replaced?.includes(seen.leaf.fingerprint) ? undefined : (adviceOn(target)?.nextAt ?? seen.at);
}

export function nextPoll(asked: number | undefined, now: number): number {
  return Math.min(now + DAY, Math.max(now + MINUTE, asked ?? now + DEFAULT_POLL));
}

/** A failed poll keeps the window that we had. An outage gets three quick tries. */
export function afterFailedPoll(advice: Advice, outage: boolean, notBefore: number | undefined, now: number): Advice {
  const failures = (advice.failures ?? 0) + 1;
  const delay = outage && failures <= 3 ? MINUTE * 4 ** failures : DEFAULT_POLL;
  return { ...advice, failures, nextAt: Math.max(now + delay, notBefore ?? 0) };
}

/** Let's Encrypt exempts an order from its limits only if it comes inside the window. */
export function isInWindow(advice: Advice | undefined, leaf: Leaf, now: number): boolean {
  const window = advice?.fingerprint === leaf.fingerprint ? advice.window : undefined;
  return window !== undefined && window.start <= now && now + MINUTE < window.end;
}
