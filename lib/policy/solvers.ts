import type { FailureCode } from '../reasons.ts';
import { type Http01Solver, isHttp01, type Solver } from '../settings.ts';
import { hostOf, isWildcard, longestZone } from './names.ts';

export const CHALLENGE_PATH = '/.well-known/acme-challenge/';

export type Method = 'dns-01' | 'http-01';

export function isToken(text: string): boolean {
  return /^[\w-]{16,256}$/.test(text);
}

export function proofName(name: string): string {
  return `_acme-challenge.${hostOf(name)}`;
}

/** The http01 solver, if the name's longest zone is its own. It cannot prove a wildcard. */
export function httpSolverFor(solvers: Solver[], name: string): Http01Solver | undefined {
  const solver = longestZone(solvers, proofName(name));
  return solver && isHttp01(solver) && !isWildcard(name) ? solver : undefined;
}

/** The solver that may write a TXT record there. */
export function dnsSolverFor(solvers: Solver[], record: string): Solver | undefined {
  return longestZone(
    solvers.filter((solver) => !isHttp01(solver)),
    record,
  );
}

/** A proof that is in place, and cannot be seen yet. */
export function isSlowProof(reason: FailureCode): boolean {
  return reason === 'DnsNotPropagated' || reason === 'ChallengeUnreachable';
}
