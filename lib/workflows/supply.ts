import { toFailure } from '../failure.ts';
import { keys, lineageIdOf } from '../keys.ts';
import type { PairBytes } from '../pki/contents.ts';
import { issuersToTry, mayFailOver } from '../policy/failover.ts';
import { reissueTime, storedAnswer } from '../policy/issuance.ts';
import { nextAttemptTime, revisionsOf } from '../policy/plan.ts';
import { retryTime } from '../policy/timing.ts';
import type { Services } from '../ports.ts';
import type { Lineage, Setback, Wait } from '../records.ts';
import { HOUR, MINUTE, SECOND } from '../time.ts';
import { issue, type Need } from './issue.ts';
import { type Lease, LeaseLost, withLease } from './lease.ts';
import { Deferred } from './limits.ts';
import { loadPair } from './pairs.ts';
import { handBackProofs, withdraw } from './proofs.ts';

export type Supply =
  | { kind: 'ready'; pair: PairBytes; issuer: string }
  | { kind: 'waiting'; wait: Omit<Wait, 'revisions'> }
  /** `error` is set when this very attempt failed, and not when it met an earlier failure's wait. */
  | { kind: 'failed'; setback: Setback; error?: unknown };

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
    const result =
      (await withoutOrdering(services, need, lineage)) ??
      (await order(services, need, lineage).catch(async (error: unknown) => {
        await handBackProofs(services, lineage.row);
        throw error;
      }));
    const left = await withdraw(services, need.context.issuers, lineage.row.value.proofs);
    const tidy = clock.now() + (left.length > 0 ? 5 * MINUTE : HOUR);
    await lineage.release((value) => ({ ...value, proofs: left, timers: { ...value.timers, tidy } }));
    return result;
  });
  return supplied ?? busy(services);
}

function busy({ clock }: Services): Supply {
  return { kind: 'waiting', wait: { until: clock.now() + 5 * SECOND } };
}

async function withoutOrdering(services: Services, need: Need, { row }: Lease<'lineage'>): Promise<Supply | undefined> {
  const { target, decision, context, urgent } = need;
  const now = services.clock.now();
  const stored = storedAnswer(row.value, target, decision, now);
  const pair = stored && (await loadPair(services, row.key.group, stored.leaf.fingerprint));
  if (pair) return { kind: 'ready', pair, issuer: stored.issuer };

  const revisions = revisionsOf(context, decision.wanted);
  const { setback, earlyReissues } = row.value;
  if (setback && retryTime(setback, revisions, urgent) > now) {
    return { kind: 'failed', setback: { ...setback, revisions } };
  }
  const nextAttemptAt = decision.cause === 'Requested' ? 0 : reissueTime(row.value, now);
  if (nextAttemptAt <= now) return undefined;
  const attempts = earlyReissues.length;
  const message = `The certificate has been reissued early ${attempts} times in a day, so the next one waits.`;
  return { kind: 'failed', setback: { reason: 'ReissueLoop', message, attempts, nextAttemptAt, revisions } };
}

/** Tries the rule's issuers in turn, for as long as each setback is one that another CA could get round. */
async function order(services: Services, need: Need, lineage: Lease<'lineage'>): Promise<Supply> {
  const { clock } = services;
  const { context, decision, target } = need;
  const waits: Deferred['wait'][] = [];
  let failure: { error: unknown } | undefined;

  for (const issuer of issuersToTry(lineage.row.value, decision.wanted, context.issuers, clock.now())) {
    try {
      const pair = await issue({ services, need, lineage, issuer });
      return pair ? { kind: 'ready', pair, issuer: issuer.name } : busy(services);
    } catch (error) {
      if (error instanceof LeaseLost) throw error;
      if (error instanceof Deferred) waits.push(error.wait);
      else failure = { error };
      const { code, notBefore } = toFailure(error);
      // An order that the CA has refused to go on with would be refused again.
      if (code === 'CaRefused') await lineage.save((value) => ({ ...value, order: undefined }));
      const obstacle =
        error instanceof Deferred
          ? { reason: error.wait.why.reason, until: error.wait.until }
          : { reason: code, until: notBefore };
      if (!mayFailOver(obstacle, lineage.row.value, target, clock.now())) break;
    }
  }

  const [soonest] = waits.sort((a, b) => a.until - b.until);
  if (!failure && soonest) return { kind: 'waiting', wait: soonest };
  const { code: reason, message, notBefore = 0, link } = toFailure(failure?.error);
  const attempts = (lineage.row.value.setback?.attempts ?? 0) + 1;
  // Other workers, and this one after an operator's request, learn of a Retry-After from the CA's limit records.
  const floor = decision.wanted.issuers.length === 1 ? notBefore : 0;
  const nextAttemptAt = Math.max(nextAttemptTime(target, attempts, clock.now()), floor);
  const setback = { reason, message, link, attempts, nextAttemptAt, revisions: revisionsOf(context, decision.wanted) };
  await lineage.save((value) => ({ ...value, setback }));
  return { kind: 'failed', setback, error: failure?.error };
}
