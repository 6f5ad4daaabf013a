import type { Revisions, Setback, Target, Wanted } from '../records.ts';
import { announceTarget } from './announce.ts';
import { type Context, decide, type Decision } from './decide.ts';
import { backoffDelay, type Basis, deadlineOf, retryTime } from './timing.ts';
import { isLeased } from './waking.ts';

/**
 * Sets a target's timer, and raises its events, from what is known of it. Every write of a target ends here, so stored times alone
 * decide when it is next tried, and planning a second time changes nothing.
 */
export function plan(target: Target, context: Context, now: number): Target {
  if (isLeased(target, now)) return target;
  const decision = decide(target, context, now);
  const planned = schedule({ ...target, lease: undefined }, decision, context, now);
  return announceTarget(planned, decision.action !== 'leave', setbackOf(planned, now), context, now);
}

function schedule(target: Target, decision: Decision, context: Context, now: number): Target {
  if (decision.action !== 'renew') {
    const timers = { ...target.timers, renew: decision.action === 'wait' ? decision.renewAt : undefined };
    return { ...target, timers, request: undefined, attempt: undefined, setback: undefined, waitUntil: undefined };
  }

  const setback = setbackOf(target, now);
  const requested = target.request?.tried === false;
  const retryAt = setback ? retryTime(setback, basisOf(context, decision.wanted), requested) : 0;
  const renew = Math.max(decision.renewAt, retryAt, target.waitUntil ?? 0);
  // Releasing the brake starts a scan, which plans again.
  return { ...target, timers: { ...target.timers, renew: context.paused && renew <= now ? undefined : renew } };
}

/** An attempt that outlived its lease is a failure, though nobody was left to record it. */
export function setbackOf(target: Target, now: number): Setback | undefined {
  if (!target.attempt || isLeased(target, now)) return target.setback;
  const { step, ...attempt } = target.attempt;
  return { ...attempt, reason: 'WorkerLost', message: `The worker stopped without a word, at the ${step} step.` };
}

/** Counts an attempt before it starts, so that one which kills its worker backs off like any other. */
export function beginAttempt(target: Target, revisions: Revisions, now: number): Target {
  const setback = setbackOf(target, now);
  const attempts = (setback?.attempts ?? 0) + 1;
  return {
    ...target,
    setback,
    attempt: { step: 'read', attempts, nextAttemptAt: nextAttemptTime(target, attempts, now), revisions },
    request: target.request && { ...target.request, tried: true },
    waitUntil: undefined,
  };
}

export function nextAttemptTime(target: Target, attempts: number, now: number): number {
  const seed = `${target.cluster}/${target.namespace}/${target.secret}`;
  return now + backoffDelay(attempts, deadlineOf(target.seen, now), now, seed);
}

export function basisOf({ cluster, issuers }: Context, wanted: Wanted): Basis {
  const revisions = Object.fromEntries([
    [`cluster/${cluster.name}`, cluster.revision],
    ...wanted.issuers.map((name) => [`issuer/${name}`, issuers.get(name)?.revision]),
  ]) as Revisions;
  return { revisions, accountUrl: issuers.get(wanted.issuers[0])?.accountUrl };
}

/** Folds a request into any that is pending, running, or was answered while this one was on its way. */
export function requestRenewal(target: Target, by: string, receivedAt: number, now: number): Target {
  if (target.request?.tried === false || (target.delivered && target.delivered.at >= receivedAt)) return target;
  if (target.request && isLeased(target, now)) return target;
  return {
    ...target,
    request: { at: receivedAt, by, tried: false, replacing: target.seen?.leaf?.fingerprint },
    waitUntil: undefined,
  };
}
