import type { Involvement, Revocation, Sample } from '../assurance-records.ts';
import type { Target } from '../records.ts';
import { DAY } from '../time.ts';
import { selects } from './silences.ts';

/** A compromised key must not stay trusted for the sake of a cluster that never answers. */
export const LONGEST_WAIT = DAY;

/** The target's part in a revocation, while that still asks something of it. */
export function involvementOf({ revocation }: Pick<Target, 'revocation'>): Involvement | undefined {
  return revocation?.settled ? undefined : revocation;
}

export function involve(
  { leaf, exclude }: Revocation,
  target: Target,
  role: 'member' | 'holder',
  from: string | undefined,
  now: number,
): Involvement {
  const isExcluded = exclude.some((selector) => selects(selector, target));
  return { fingerprint: leaf.fingerprint, at: now, role: isExcluded ? 'excluded' : role, from };
}

/** A new urgency overrides whatever the target was waiting out, but not a cluster's Retry-After. */
export function withInvolvement(target: Target, revocation: Involvement): Target {
  const setback = target.setback && { ...target.setback, nextAttemptAt: revocation.at };
  // An earlier request must not release a Secret that is excluded.
  return { ...target, revocation, setback, waiting: undefined, request: undefined };
}

export function isTimeToRevoke({ force, at, waitingFor }: Revocation, now: number): boolean {
  return force || waitingFor?.count === 0 || now >= at + LONGEST_WAIT;
}

export function sampleOf(targets: Pick<Target, 'cluster' | 'namespace' | 'secret'>[]): Sample {
  const names = targets.map(({ cluster, namespace, secret }) => `${cluster}/${namespace}/${secret}`).sort();
  return { count: names.length, names: names.slice(0, 100) };
}
