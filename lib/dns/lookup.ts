import { randomInt } from 'node:crypto';
import { Resolver } from 'node:dns/promises';
import { type DecodedPacket, decode, encode, RECURSION_DESIRED } from 'dns-packet';
import { Failure, messageOf } from '../failure.ts';
import type { DnsLookup } from '../ports.ts';
import { exchangeDns } from './transport.ts';

/** `resolver` only finds a zone's servers. TXT values never come from it: it may cache, or see a private zone. */
export function createDnsLookup(resolver = new Resolver({ timeout: 2000, tries: 2 })): DnsLookup {
  async function resolve(name: string, type: 'NS' | 'A'): Promise<string[]> {
    try {
      return await (type === 'NS' ? resolver.resolveNs(name) : resolver.resolve4(name));
    } catch (error) {
      if (['ENODATA', 'ENOTFOUND'].includes(String((error as NodeJS.ErrnoException).code))) return [];
      throw new Failure('DnsUnreachable', `Could not look up the ${type} records of ${name}: ${messageOf(error)}`);
    }
  }

  return {
    async authoritiesOf(name, signal) {
      for (let zone = name; zone.includes('.'); zone = zone.slice(zone.indexOf('.') + 1)) {
        signal.throwIfAborted();
        const hosts = await resolve(zone, 'NS');
        // IPv4 alone, since Lambda has no IPv6 route by default.
        const addresses = (await Promise.all(hosts.map((host) => resolve(host, 'A')))).flat();
        if (addresses.length > 0) return [...new Set(addresses)];
      }
      throw new Failure('DnsUnreachable', `No zone above ${name} has a name server with an IPv4 address.`);
    },

    async txt(name, server, signal) {
      const { answers = [] } = await query(server, name, 'TXT', signal);
      return answers.flatMap((answer) => (answer.type === 'TXT' ? [[answer.data].flat().join('')] : []));
    },
  };
}

export async function query(
  server: string,
  name: string,
  type: 'TXT' | 'SOA',
  signal: AbortSignal,
): Promise<DecodedPacket> {
  const message = encode({
    type: 'query',
    id: randomInt(2 ** 16),
    flags: RECURSION_DESIRED,
    questions: [{ name, type }],
  });
  const reply = await exchangeDns(server, message, signal);
  try {
    return decode(reply);
  } catch (error) {
    throw new Failure('DnsUnreachable', `DNS server ${server} sent a malformed reply: ${messageOf(error)}`);
  }
}
