// How one attempt at a target is put on record.
import { errorFields, toFailure } from '../failure.ts';
import type { Context } from '../policy/decide.ts';
import { nextAttemptTime, plan } from '../policy/plan.ts';
import type { Services } from '../ports.ts';
import type { Setback, Step, Target } from '../records.ts';
import { SECOND, timestamp } from '../time.ts';
import { type Lease, LeaseLost } from './lease.ts';
import { abandonLineage } from './tidy.ts';

export type Outcome =
  | { kind: 'renewed'; cause: string }
  | { kind: 'needless' | 'busy' | 'gone' }
  | { kind: 'failed'; setback: Setback; error?: unknown };

export interface Attempt {
  services: Services;
  lease: Lease<'target'>;
  context: Context;
  urgent: boolean;
  /** The target with what this attempt has seen. It is saved at each step. */
  target: Target;
}

/** What the attempt has learned, laid over whatever a scan or the API has written meanwhile. */
function merge({ target }: Attempt, stored: Target): Target {
  const { seen, delivering, delivered } = target;
  const merged = { ...stored, seen, unreadable: undefined, delivering, delivered };
  const answered = delivered && delivered.at >= (stored.request?.at ?? 0) && delivered.at !== stored.delivered?.at;
  return answered ? { ...merged, request: undefined } : merged;
}

export function save(attempt: Attempt, step: Step): Promise<void> {
  return attempt.lease.save((stored) => ({
    ...merge(attempt, stored),
    attempt: stored.attempt && { ...stored.attempt, step },
  }));
}

export function failed({ services, lease, target }: Attempt, error: unknown): Outcome {
  const { attempt } = lease.row.value;
  if (error instanceof LeaseLost || !attempt) throw error;
  const { code: reason, message, notBefore } = toFailure(error);
  const { attempts, revisions } = attempt;
  const nextAttemptAt = Math.max(nextAttemptTime(target, attempts, services.clock.now()), notBefore ?? 0);
  return { kind: 'failed', setback: { reason, message, attempts, nextAttemptAt, notBefore, revisions }, error };
}

/** Records the outcome, and writes the attempt's one line in the log. */
export async function finish(attempt: Attempt, outcome: Outcome): Promise<void> {
  const { services, lease, context, target, urgent } = attempt;
  const { clock, log } = services;
  const subject = { cluster: target.cluster, namespace: target.namespace, secret: target.secret };
  if (outcome.kind === 'gone') {
    await abandonLineage(services, lease.row.key);
    await lease.remove();
    return log.info('Forgot a Secret that no longer exists', subject);
  }

  await lease.release((stored) => {
    const next: Target = { ...merge(attempt, stored), attempt: undefined };
    if (outcome.kind === 'renewed') next.setback = undefined;
    if (outcome.kind === 'failed') next.setback = outcome.setback;
    if (outcome.kind === 'busy') next.waitUntil = clock.now() + 5 * SECOND;
    // A request that only waited has not had its try.
    if (urgent && next.request && outcome.kind !== 'failed') next.request = { ...next.request, tried: false };
    return plan(next, context, clock.now());
  });

  if (outcome.kind === 'renewed') {
    const { serial, notAfter } = target.seen?.leaf ?? {};
    log.info('Renewed a certificate', { ...subject, cause: outcome.cause, serial, notAfter: timestamp(notAfter) });
  } else if (outcome.kind === 'failed') {
    const { reason, message: detail, attempts, nextAttemptAt } = outcome.setback;
    const fields = { reason, detail, ...(outcome.error !== undefined && errorFields(outcome.error)) };
    const level = reason === 'Internal' ? 'error' : 'warn';
    log[level]('A renewal failed', { ...subject, ...fields, attempts, nextAttemptAt: timestamp(nextAttemptAt) });
  }
}
