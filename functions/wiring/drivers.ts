import type { Drivers } from '../../lib/ports.ts';

/** Each client library is loaded on first use, so a function that needs none starts without them. */
export function createDrivers(installation: string): Drivers {
  return {
    async cluster(connection) {
      const { createClusterClient } = await import('../../lib/kubernetes/client.ts');
      if (connection.type !== 'eks') return createClusterClient(() => Promise.resolve(connection));
      return createClusterClient((await import('../../lib/aws/eks.ts')).eksAccess(connection, installation));
    },
    authority: async (account) => (await import('../../lib/acme/authority.ts')).createAuthority(account),
    adviser: async (address) => (await import('../../lib/acme/connection.ts')).createAdviser(address),
    dnsProvider: async (solver) =>
      (await import('../../lib/providers/list.ts')).createDnsProvider(solver, { installation }),
    dnsLookup: async (nameservers) => (await import('../../lib/dns/lookup.ts')).createDnsLookup(nameservers),
    courier: async (channel) => (await import('../../lib/channels/courier.ts')).createCourier(channel),
    async probe(nameservers) {
      const lookup = (await import('../../lib/dns/lookup.ts')).createDnsLookup(nameservers);
      return (await import('../../lib/probes/probe.ts')).createProbe(lookup, nameservers && lookup);
    },
  };
}
