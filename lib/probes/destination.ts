import { isIP } from 'node:net';
import { isForbiddenAddress } from '../policy/addresses.ts';
import type { DnsLookup } from '../ports.ts';

/** The address to connect to. The caller must use this very one, or a second look-up could give another. */
export async function destinationOf(
  lookup: Pick<DnsLookup, 'addresses'>,
  host: string,
  signal: AbortSignal,
): Promise<string> {
  const literal = host.replace(/^\[|]$/g, '');
  const [address] = isIP(literal) ? [literal] : await lookup.addresses(host, signal);
  if (!address) throw new Error(`${host} has no address`);
  if (isForbiddenAddress(address)) {
    throw new Error(`${host} leads to ${address}, an address that certfleet will not connect to`);
  }
  return address;
}
