import { randomInt } from 'node:crypto';
import { encode } from 'dns-packet';
import { Failure } from '../failure.ts';
import { isWithin } from '../policy/names.ts';
import type { DnsProvider } from '../ports.ts';
import type { Rfc2136Solver } from '../settings.ts';
import { query } from './lookup.ts';
import { exchangeDns } from './transport.ts';
import { distrust, signMessage } from './tsig.ts';

interface Change {
  action: 'add' | 'remove';
  value: string;
}

const OPCODE_UPDATE = 5 << 11;
const CLASS_NONE = 254;
const TTL_SECONDS = 10;
const REFUSALS: Record<number, string> = { 1: 'FORMERR', 2: 'SERVFAIL', 4: 'NOTIMP', 5: 'REFUSED', 9: 'NOTAUTH' };

export function createRfc2136({ server, zones, keyName, keyAlgorithm, keySecret }: Rfc2136Solver<string>): DnsProvider {
  const key = { name: keyName, algorithm: keyAlgorithm, secret: Buffer.from(keySecret, 'base64') };

  /** An update must name the zone's apex, and a solver's zones may be any names below one. */
  async function apexOf(name: string, signal: AbortSignal): Promise<string> {
    const { answers = [], authorities = [] } = await query(server, name, 'SOA', signal);
    const apex = [...answers, ...authorities]
      .filter(({ type }) => type === 'SOA')
      .map((record) => record.name.toLowerCase())
      .find((candidate) => isWithin(name, candidate));
    if (!apex) throw new Failure('DnsProviderRefused', `DNS server ${server} has no zone that holds ${name}.`);
    return apex;
  }

  async function update(name: string, change: Change | undefined, signal: AbortSignal): Promise<void> {
    const zone = await apexOf(name, signal);
    const { signed, mac } = signMessage(encodeUpdate(zone, name, change), key, Date.now());
    const reply = await exchangeDns(server, signed, signal);
    const code = (reply[3] ?? 0) & 0x0f;
    const refusal = code === 0 ? undefined : (REFUSALS[code] ?? `response code ${code}`);
    const why = [refusal, distrust(reply, mac, key, Date.now())].filter(Boolean).join(', ');
    if (why) throw new Failure('DnsProviderRefused', `DNS server ${server} did not update zone ${zone}: ${why}.`);
  }

  return {
    async check(signal) {
      for (const zone of zones) await update(zone, undefined, signal);
    },
    addTxt: (name, value, signal) => update(name, { action: 'add', value }, signal),
    removeTxt: (name, value, signal) => update(name, { action: 'remove', value }, signal),
  };
}

/** An update reuses a query's sections: the question names the zone, and the authority section holds the changes. */
function encodeUpdate(zone: string, name: string, change: Change | undefined): Buffer {
  const removing = change?.action === 'remove';
  const message = encode({
    type: 'query',
    id: randomInt(2 ** 16),
    flags: OPCODE_UPDATE,
    questions: [{ name: zone, type: 'SOA' }],
    authorities: change ? [{ type: 'TXT', name, data: change.value, ttl: removing ? 0 : TTL_SECONDS }] : [],
  });
  // Class NONE deletes one value (RFC 2136 section 2.5.4), and dns-packet cannot write it. The class is followed
  // by 4 bytes of TTL, 2 of data length, 1 of text length, and the text.
  if (removing) message.writeUInt16BE(CLASS_NONE, message.length - Buffer.byteLength(change.value) - 9);
  return message;
}
