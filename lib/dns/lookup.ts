import type { Answer, RecordType } from 'dns-packet';
import { Failure, isFailure } from '../failure.ts';
import type { DnsLookup } from '../ports.ts';
import { askOne, createAskAny } from './ask-any.ts';
import { type Ask, followReferrals, resolvedRoots, type Roots } from './delegations.ts';

const MOST_ALIASES = 8;

/** Asks `nameservers` alone if there are any, and otherwise each name's own servers. */
export function createDnsLookup(nameservers?: string[], roots?: Roots): DnsLookup {
  const ask = nameservers ? askAmong(nameservers) : followReferrals(roots ?? resolvedRoots());

  /** Follows CNAMEs. A server adds what it knows of an alias's target, but only the target's own are believed. */
  async function resolve(
    start: string,
    type: RecordType,
    signal: AbortSignal,
  ): Promise<{ name: string; records: Answer[] }> {
    const chain = [start];
    for (let name = start; ;) {
      const answered = await ask(name, type, signal).catch((error: unknown) => {
        // `nameservers` need not know other people's zones, so a chain that leaves theirs has gone as far as it can.
        if (!nameservers || type !== 'CNAME' || name === start || !isFailure(error, 'DnsUnreachable')) throw error;
      });
      const records = at(name, answered?.reply.answers);
      const [next] = records.flatMap((record) => (record.type === 'CNAME' ? record.data : []));
      if (next === undefined) return { name, records };
      name = next.toLowerCase();
      const fault = chain.includes(name) ? 'go round in a loop' : chain.length > MOST_ALIASES && 'are too many';
      chain.push(name);
      if (fault) throw new Failure('DelegationBroken', `The CNAME records ${fault}: ${chain.join(' → ')}.`);
    }
  }

  return {
    canonicalName: async (name, signal) => (await resolve(name, 'CNAME', signal)).name,
    authoritiesOf: async (name, signal) => nameservers ?? (await ask(name, 'SOA', signal)).servers,

    async txt(name, server, signal) {
      const { answers } = await askOne(server, { name, type: 'TXT' }, signal);
      return at(name, answers).flatMap((record) => (record.type === 'TXT' ? [[record.data].flat().join('')] : []));
    },

    async caa(name, signal) {
      const { records } = await resolve(name, 'CAA', signal);
      return records.flatMap((record) => {
        if (record.type !== 'CAA') return [];
        const { issuerCritical: critical = false, tag, value } = record.data;
        return { critical, tag, value };
      });
    },

    async addresses(host, signal) {
      for (const type of ['A', 'AAAA'] as const) {
        const { records } = await resolve(host, type, signal);
        const found = records.flatMap((record) => (record.type === 'A' || record.type === 'AAAA' ? record.data : []));
        if (found.length > 0) return found;
      }
      return [];
    },
  };
}

function askAmong(servers: string[]): Ask {
  const askAny = createAskAny();
  return async (name, type, signal) => ({ servers, reply: await askAny(servers, { name, type }, signal) });
}

function at(name: string, records: Answer[] = []): Answer[] {
  return records.filter((record) => record.name.toLowerCase() === name);
}
