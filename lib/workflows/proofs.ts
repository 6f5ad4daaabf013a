// The TXT records of dns-01.
import { withDeadline } from '../deadline.ts';
import { errorFields, Failure, isFailure } from '../failure.ts';
import type { Proof } from '../issuance-records.ts';
import { longestZone } from '../policy/names.ts';
import type { Row, Services } from '../ports.ts';
import type { Issuer } from '../records.ts';
import type { Solver } from '../settings.ts';
import { MINUTE, SECOND } from '../time.ts';
import { dnsLookup, dnsProvider } from './clients.ts';
import { pacer } from './poll.ts';
import { update } from './rows.ts';

const PROPAGATION_PATIENCE = 2 * MINUTE;
export const CLEAN_UP_PATIENCE = 15 * SECOND;

export function solverFor(issuer: Issuer, name: string): Solver {
  const solver = longestZone(issuer.settings.solvers, name);
  if (!solver) throw new Failure('NoSolver', `Issuer ${issuer.name} has no solver for ${name}.`);
  return solver;
}

export function proofName(name: string): string {
  return `_acme-challenge.${name.replace(/^\*\./, '')}`;
}

/** Resolves once every server that the CA might ask gives the value. A challenge cannot be tried twice. */
export async function publishProof(
  services: Services,
  issuer: Issuer,
  { name, value }: Proof,
  signal: AbortSignal,
): Promise<void> {
  await (await dnsProvider(services, solverFor(issuer, name))).addTxt(name, value, signal);
  const lookup = await dnsLookup(services, issuer.settings);
  const wait = pacer(services.clock, PROPAGATION_PATIENCE, signal);
  for (const server of await lookup.authoritiesOf(name, signal)) {
    for (;;) {
      const answer = await lookup.txt(name, server, signal).catch((error: unknown) => {
        if (isFailure(error, 'DnsUnreachable')) return error;
        throw error;
      });
      if (Array.isArray(answer) && answer.includes(value)) break;
      if (await wait()) continue;
      if (answer instanceof Failure) throw answer;
      throw new Failure('DnsNotPropagated', `DNS server ${server} does not give the new TXT record at ${name}.`);
    }
  }
}

/**
 * For a worker that has lost its lease, and may have made a TXT record after its successor removed it. It cannot
 * remove the record itself, since the successor may be relying on it, so it has the lineage tidied.
 */
export async function handBackProofs({ store, clock }: Services, { key, value }: Row<'lineage'>): Promise<void> {
  await update(store, key, (stored) => {
    const forgotten = value.proofs.filter((proof) => !stored?.proofs.some((kept) => kept.value === proof.value));
    if (!stored || forgotten.length === 0) return undefined;
    return { ...stored, proofs: [...stored.proofs, ...forgotten], timers: { ...stored.timers, tidy: clock.now() } };
  });
}

/** Gives back those that could not be removed. It has its own deadline, because the work's may have passed. */
export function withdraw(services: Services, issuers: Map<string, Issuer>, proofs: Proof[]): Promise<Proof[]> {
  const late = (): Error => new Failure('DnsUnreachable', 'Removing TXT records took too long.');
  return withDeadline(CLEAN_UP_PATIENCE, late, undefined, async (signal) => {
    const remove = async (proof: Proof): Promise<Proof[]> => {
      const { name, value } = proof;
      const solver = longestZone(issuers.get(proof.issuer)?.settings.solvers ?? [], name);
      if (!solver) {
        services.log.warn('No solver is left to remove a TXT record; remove it by hand', { record: name, value });
        return [];
      }
      try {
        await (await dnsProvider(services, solver)).removeTxt(name, value, signal);
        return [];
      } catch (error) {
        const { reason, detail } = errorFields(error);
        return [{ ...proof, trouble: `${String(reason)}: ${String(detail)}` }];
      }
    };
    return (await Promise.all(proofs.map(remove))).flat();
  });
}
