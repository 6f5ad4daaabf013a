// Finds a zone's servers as a CA does, by following referrals down from the top-level domain. The machine's resolver
// is not asked: in a VPC it answers from a private zone of the same name, and it caches that a record is absent.
import { Resolver } from 'node:dns/promises';
import type { DecodedPacket, RecordType } from 'dns-packet';
import { Failure, isFailure, messageOf } from '../failure.ts';
import { isWithin } from '../policy/names.ts';
import { MINUTE } from '../time.ts';
import { query } from './query.ts';

export interface Answered {
  /** All of the servers that have the name. */
  servers: string[];
  reply: DecodedPacket;
}

export type Ask = (name: string, type: RecordType, signal: AbortSignal) => Promise<Answered>;

/** Where the walk starts, and how an address is reached. */
export interface Roots {
  serversOf(topLevel: string): Promise<string[]>;
  serverAt(address: string): string;
}

const REMEMBERED = 5 * MINUTE;
const MOST_ZONES = 2000;
const MOST_SERVERS = 13;
/** A server's name may be in a zone whose servers need looking up in turn. */
const DEEPEST = 3;
const [NO_ERROR, NO_SUCH_NAME] = [0, 3];

/** The first answer from up to three of the servers. Anything but records or their absence is no answer. */
export async function askAny(
  servers: string[],
  name: string,
  type: RecordType,
  signal: AbortSignal,
): Promise<DecodedPacket> {
  let trouble: unknown;
  for (const server of servers.slice(0, 3)) {
    try {
      const reply = await query(server, name, type, signal);
      if ([NO_ERROR, NO_SUCH_NAME].includes((reply.flags ?? 0) & 0x0f)) return reply;
      const { rcode } = reply as { rcode?: string };
      trouble = new Failure(
        'DnsUnreachable',
        `DNS server ${server} answered ${rcode} for the ${type} records of ${name}.`,
      );
    } catch (error) {
      if (!isFailure(error, 'DnsUnreachable')) throw error;
      trouble = error;
    }
  }
  throw trouble;
}

export function followReferrals(roots: Roots): Ask {
  const known = new Map<string, { servers: string[]; until: number }>();

  function remember(zone: string, addresses: string[]): string[] {
    if (addresses.length === 0) throw new Failure('DnsUnreachable', `Zone ${zone} has no server with an IPv4 address.`);
    if (known.size >= MOST_ZONES) known.clear();
    const servers = [...new Set(addresses)].slice(0, MOST_SERVERS).map((address) => roots.serverAt(address));
    known.set(zone, { servers, until: Date.now() + REMEMBERED });
    return servers;
  }

  async function nearest(name: string): Promise<{ zone: string; servers: string[] }> {
    const entry = known.get(name);
    if (entry && entry.until > Date.now()) return { zone: name, servers: entry.servers };
    if (name.includes('.')) return nearest(name.slice(name.indexOf('.') + 1));
    return { zone: name, servers: remember(name, await roots.serversOf(name)) };
  }

  async function walk(name: string, type: RecordType, signal: AbortSignal, depth: number): Promise<Answered> {
    // Each referral is to a longer part of the name, so this ends.
    for (let { zone, servers } = await nearest(name); ;) {
      const reply = await askAny(servers, name, type, signal);
      if (reply.flag_aa) return { servers, reply };
      const referral = referralIn(reply, zone, name);
      if (!referral) throw new Failure('DnsUnreachable', `The servers of ${zone} do not answer for ${name}.`);
      // IPv4 alone, since Lambda has no IPv6 route by default.
      const addressesOf = async (host: string): Promise<string[]> => {
        const glue = addressesIn(reply.additionals, host);
        if (glue.length > 0 || depth >= DEEPEST) return glue;
        return addressesIn((await walk(host, 'A', signal, depth + 1)).reply.answers, host);
      };
      const addresses = await gather(referral.hosts.map(addressesOf));
      zone = referral.zone;
      servers = remember(zone, addresses);
    }
  }

  return (name, type, signal) => walk(name, type, signal, 0);
}

/** A server whose address cannot be found is one that a CA cannot ask either. It matters only if there is no other. */
async function gather(lookups: Promise<string[]>[]): Promise<string[]> {
  const results = await Promise.allSettled(lookups);
  const addresses = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const failed = results.find((result) => result.status === 'rejected');
  if (failed && addresses.length === 0) throw failed.reason;
  return addresses;
}

function referralIn(
  { authorities = [] }: DecodedPacket,
  parent: string,
  name: string,
): { zone: string; hosts: string[] } | undefined {
  const records = authorities.flatMap((record) => (record.type === 'NS' ? record : []));
  const zone = records[0]?.name.toLowerCase();
  if (!zone || zone === parent || !isWithin(zone, parent) || !isWithin(name, zone)) return undefined;
  return { zone, hosts: records.slice(0, MOST_SERVERS).map(({ data }) => data.toLowerCase()) };
}

function addressesIn(records: DecodedPacket['answers'] = [], host: string): string[] {
  return records.flatMap((record) => (record.type === 'A' && record.name.toLowerCase() === host ? record.data : []));
}

/** Nobody has a private view of a top-level domain, so the machine's resolver will do for that. */
export function resolvedRoots(resolver = new Resolver({ timeout: 2000, tries: 2 })): Roots {
  return {
    serverAt: (address) => address,
    async serversOf(topLevel) {
      try {
        const hosts = (await resolver.resolveNs(topLevel)).slice(0, 3);
        return await gather(hosts.map((host) => resolver.resolve4(host)));
      } catch (error) {
        const advice = "For a private domain, set the issuer's nameservers.";
        throw new Failure(
          'DnsUnreachable',
          `Could not find the servers of ${topLevel}: ${messageOf(error)}. ${advice}`,
        );
      }
    },
  };
}
