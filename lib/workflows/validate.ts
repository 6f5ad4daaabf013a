import { Failure, isFailure } from '../failure.ts';
import type { Proof } from '../issuance-records.ts';
import { hostOf } from '../policy/names.ts';
import type { AcmeOrder, Authorization, Challenge } from '../ports.ts';
import { HOUR, MINUTE, SECOND } from '../time.ts';
import { inParallel } from './in-parallel.ts';
import { Deferred } from './limits.ts';
import type { OrderRun } from './order.ts';
import { proofOf, proofsBesides, publishProof, withdraw } from './proofs.ts';
import { isSame } from './rows.ts';
import { type Way, wayToProve } from './solving.ts';

/** How long a worker waits for a proof to show, at first and on coming back, and how long the proof is left in place. */
const PATIENCE = { first: MINUTE, later: 5 * SECOND, inAll: HOUR };

interface Solution {
  way: Way;
  challenge: Challenge;
  proof: Proof;
  /** An attempt that is being resumed made it, and left it in place. */
  isMade: boolean;
}

/** Proves each name that the order still needs, and tells the CA. Throws Deferred while a proof is on its way. */
export async function answerChallenges(run: OrderRun, order: AcmeOrder, known: Way[]): Promise<void> {
  const { services, lineage, issuer, ca, signal } = run;
  await run.reach('validate');
  const authorizations = await inParallel(order.authorizations, (url) => ca.getAuthorization(url, signal));
  const pending = authorizations.filter(({ status }) => status === 'pending');
  const solutions = await inParallel(pending, (authorization) => solve(run, authorization, known));

  // Recorded before they are made, so that they are removed even if this worker dies.
  const proofs = solutions.map(({ proof }) => proof);
  await lineage.save((value) => ({ ...value, proofs: [...proofsBesides(value.proofs, proofs), ...proofs] }));
  // A route made under earlier settings would compete with its successor.
  const superseded = proofsBesides(lineage.row.value.proofs, proofs).filter(({ route }) => route);
  if (superseded.length > 0) await withdraw(services, new Map([[issuer.name, issuer]]), superseded);
  await publishAll(run, solutions);
  const unanswered = solutions.filter(({ challenge }) => challenge.status === 'pending');
  await inParallel(unanswered, ({ challenge }) => ca.answerChallenge(challenge.url, signal));
}

async function solve(
  { services, lineage, issuer, wanted, target, signal }: OrderRun,
  { name: host, wildcard, challenges }: Authorization,
  known: Way[],
): Promise<Solution> {
  const exact = wildcard ? `*.${host}` : host;
  const name = wanted.names.includes(exact) ? exact : wanted.names.find((other) => hostOf(other) === hostOf(host));
  // The CA's word alone must not make us publish a proof for a name that nobody was granted.
  if (!name) throw new Failure('CaRefused', `The CA wants proof of ${host}, which is not in the order.`);
  const way = known.find((each) => each.name === name) ?? (await wayToProve(services, issuer, name, signal));
  const challenge = challenges[way.method];
  if (!challenge) throw new Failure('NoSolver', `The CA offers no ${way.method} challenge for ${name}.`);
  const proof = proofOf(issuer, way, challenge, target);
  const { provingUntil, proofs } = lineage.row.value;
  return { way, challenge, proof, isMade: provingUntil !== undefined && proofs.some((old) => isSame(old, proof)) };
}

async function publishAll(
  { services, lineage, issuer, target, signal }: OrderRun,
  solutions: Solution[],
): Promise<void> {
  const { clock } = services;
  const { provingUntil } = lineage.row.value;
  const patience = provingUntil ? PATIENCE.later : PATIENCE.first;
  const publish = async (solution: Solution): Promise<Failure[]> => {
    try {
      await publishProof(services, { issuer, target, patience }, solution, signal);
      return [];
    } catch (error) {
      if (isFailure(error, 'DnsNotPropagated') || (solution.proof.route && isFailure(error, 'ChallengeUnreachable'))) {
        return [error];
      }
      throw error;
    }
  };
  const [slow] = (await inParallel(solutions, publish, solutions.length)).flat();
  if (!slow) return;

  const until = provingUntil ?? clock.now() + PATIENCE.inAll;
  if (clock.now() >= until) throw slow;
  await lineage.save((value) => ({ ...value, provingUntil: until }));
  const waited = clock.now() - (until - PATIENCE.inAll);
  const pause = Math.min(5 * MINUTE, Math.max(30 * SECOND, waited / 2));
  throw new Deferred(Math.round(clock.now() + pause), { reason: slow.code, message: slow.message });
}
