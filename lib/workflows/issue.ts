import { Failure, toFailure } from '../failure.ts';
import { keys, lineageIdOf } from '../keys.ts';
import type { PairBytes } from '../pki/contents.ts';
import type { Context, Renew } from '../policy/decide.ts';
import { checkPair, earlyReissuesWith, reissueTime, storedAnswer } from '../policy/issuance.ts';
import { basisOf, nextAttemptTime } from '../policy/plan.ts';
import { retryTime } from '../policy/timing.ts';
import type { Services } from '../ports.ts';
import type { Issuer, Key, Lineage, Setback, Step, Target } from '../records.ts';
import { HOUR, MINUTE } from '../time.ts';
import { authority } from './clients.ts';
import { type Lease, LeaseLost, withLease } from './lease.ts';
import { withOrderLock } from './order-lock.ts';
import { runOrder } from './order.ts';
import { loadPair, storePair } from './pairs.ts';
import { withdraw } from './proofs.ts';

/** A target's need for a certificate. */
export interface Need {
  key: Key<'target'>;
  target: Target;
  decision: Renew;
  context: Context;
  /** An operator's request, on its first try. */
  urgent: boolean;
  reach: (step: Step) => Promise<void>;
  /** Whether the brake and the settings are still as they were when the need was judged. */
  stillStands: () => Promise<boolean>;
}

export type Supply =
  | { outcome: 'ready'; pair: PairBytes }
  | { outcome: 'busy' }
  /** `error` is set when this very attempt failed, and not when it met an earlier failure's wait. */
  | { outcome: 'failed'; setback: Setback; error?: unknown };

/** Gets a pair for the target: the one that its lineage already holds if that will do, or else a new one. */
export async function supply(services: Services, need: Need, signal: AbortSignal): Promise<Supply> {
  const { clock } = services;
  const begin = (value: Lineage | undefined): Lineage => ({
    members: [need.key],
    proofs: [],
    earlyReissues: [],
    ...value,
    // Set first, so that whatever a dead worker leaves is tidied.
    timers: { ...value?.timers, tidy: clock.now() + HOUR },
  });
  const supplied = await withLease(services, keys.lineage(lineageIdOf(need.key)), begin, signal, async (lineage) => {
    const result = (await withoutOrdering(services, need, lineage)) ?? (await order(services, need, lineage));
    const left = await withdraw(services, need.context.issuers, lineage.row.value.proofs);
    const tidy = clock.now() + (left.length > 0 ? 5 * MINUTE : HOUR);
    await lineage.release((value) => ({ ...value, proofs: left, timers: { ...value.timers, tidy } }));
    return result;
  });
  return supplied ?? { outcome: 'busy' };
}

async function withoutOrdering(services: Services, need: Need, { row }: Lease<'lineage'>): Promise<Supply | undefined> {
  const { target, decision, context, urgent } = need;
  const now = services.clock.now();
  const stored = storedAnswer(row.value, target, decision, now);
  const pair = stored && (await loadPair(services, row.key.group, stored.fingerprint));
  if (pair) return { outcome: 'ready', pair };

  const basis = basisOf(context, decision.wanted);
  const { revisions } = basis;
  const { setback, earlyReissues } = row.value;
  if (setback && retryTime(setback, basis, urgent) > now) {
    return { outcome: 'failed', setback: { ...setback, revisions } };
  }
  const nextAttemptAt = decision.cause === 'Requested' ? 0 : reissueTime(row.value, now);
  if (nextAttemptAt <= now) return undefined;
  const attempts = earlyReissues.length;
  const message = `The certificate has been reissued early ${attempts} times in a day, so the next one waits.`;
  return { outcome: 'failed', setback: { reason: 'ReissueLoop', message, attempts, nextAttemptAt, revisions } };
}

async function order(services: Services, need: Need, lineage: Lease<'lineage'>): Promise<Supply> {
  const { context, decision, target } = need;
  const issuer = context.issuers.get(decision.wanted.issuers[0]) as Issuer;
  try {
    const pair = await withOrderLock(
      services,
      issuer.accountUrl,
      decision.wanted.names,
      lineage.signal,
      async (signal, waited) =>
        waited && !(await need.stillStands()) ? undefined : issue(services, need, lineage, issuer, signal),
    );
    return pair ? { outcome: 'ready', pair } : { outcome: 'busy' };
  } catch (error) {
    if (error instanceof LeaseLost) throw error;
    const { code: reason, message, notBefore } = toFailure(error);
    const attempts = (lineage.row.value.setback?.attempts ?? 0) + 1;
    const nextAttemptAt = Math.max(nextAttemptTime(target, attempts, services.clock.now()), notBefore ?? 0);
    const setback = {
      reason,
      message,
      attempts,
      nextAttemptAt,
      notBefore,
      ...basisOf(context, decision.wanted),
    };
    // An order that the CA has refused to go on with would be refused again.
    await lineage.save((value) => ({ ...value, setback, order: reason === 'CaRefused' ? undefined : value.order }));
    return { outcome: 'failed', setback, error };
  }
}

async function issue(
  services: Services,
  need: Need,
  lineage: Lease<'lineage'>,
  issuer: Issuer,
  signal: AbortSignal,
): Promise<PairBytes> {
  const { wanted, cause } = need.decision;
  await need.reach('order');
  const ca = await authority(services, issuer.settings, issuer.accountUrl);
  const pair = await runOrder({ services, lineage, issuer, ca, wanted, reach: need.reach, signal });

  const now = services.clock.now();
  const leaf = checkPair(pair, wanted.names, now);
  if (typeof leaf === 'string') {
    await lineage.save((value) => ({ ...value, order: undefined }));
    throw new Failure('CertificateRejected', `The CA's certificate was not written, because ${leaf}.`);
  }
  await storePair(services, lineage.row.key.group, leaf.fingerprint, pair, issuer.accountUrl);
  await lineage.save((value) => ({
    ...value,
    current: { leaf, issuer: issuer.name, obtainedAt: now },
    order: undefined,
    setback: undefined,
    earlyReissues: cause === 'Requested' ? value.earlyReissues : earlyReissuesWith(value, now),
  }));
  return pair;
}
