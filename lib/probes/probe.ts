import { lookup as resolve } from 'node:dns/promises';
import type { DnsLookup, Probe } from '../ports.ts';
import { createHttpCheck } from './http.ts';
import { createTlsCheck } from './tls.ts';

type Addresses = Pick<DnsLookup, 'addresses'>;

/** What is served is judged as a client here would find it, private zones included. */
const MACHINE: Addresses = {
  addresses: async (host) =>
    (await resolve(host, { all: true })).sort((a, b) => a.family - b.family).map(({ address }) => address),
};

export function createProbe(asCa: Addresses, asClient = MACHINE): Probe {
  return { fetchToken: createHttpCheck(asCa), servedCertificate: createTlsCheck(asClient) };
}
