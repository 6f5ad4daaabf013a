import type { Drivers } from '../../lib/ports.ts';

/** Each client library is loaded on first use, so a function that needs none starts without them. */
export const drivers: Drivers = {
  cluster: async (connection) => (await import('../../lib/kubernetes/client.ts')).createClusterClient(connection),
  authority: async (account) => (await import('../../lib/acme/authority.ts')).createAuthority(account),
  dnsProvider: async (solver) => (await import('../../lib/dns/providers.ts')).createDnsProvider(solver),
  dnsLookup: async () => (await import('../../lib/dns/lookup.ts')).createDnsLookup(),
};
