// What the demonstration's clusters hold, and how they are registered.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { makeCertificate } from '../test/bed/certificates.ts';
import type { ClusterAdmin } from '../test/bed/cluster-admin.ts';
import { createCustom, defineKind } from '../test/bed/custom-resources.ts';
import type { Issuance } from '../test/bed/servers.ts';

type Admins = Record<'prod' | 'staging', ClusterAdmin>;

const OPTED_IN = { 'certfleet/renew': 'true' };
const CERT_MANAGER = { 'cert-manager.io/certificate-name': 'billing' };

/** Cluster, Secret, days until it expires, annotations and names. */
const EXAMPLES: [keyof Admins, string, number, Record<string, string>, string[]][] = [
  ['prod', 'web-tls', 9, OPTED_IN, ['shop.example.test', '*.shop.example.test']],
  ['prod', 'api-tls', 80, OPTED_IN, ['api.shop.example.test']],
  ['prod', 'billing-tls', 20, CERT_MANAGER, ['billing.shop.example.test']],
  ['prod', 'stolen-tls', 5, OPTED_IN, ['bank.example.test']],
  ['staging', 'web-tls', -3, OPTED_IN, ['staging.example.test']],
];
const DOMAINS = { prod: 'shop.example.test', staging: 'staging.example.test' };

/** Gives the number of Secrets planted. */
export async function plantExamples(admins: Admins): Promise<number> {
  for (const admin of Object.values(admins)) await admin.createNamespace('shop');
  for (const [cluster, secret, to, annotations, names] of EXAMPLES) {
    await admins[cluster].plant('shop', secret, await makeCertificate({ names, from: to - 90, to }), { annotations });
  }
  await defineKind(admins.prod, 'Certificate');
  await createCustom(admins.prod, 'Certificate', { namespace: 'shop', name: 'billing' }, { secretName: 'billing-tls' });
  return EXAMPLES.length;
}

export async function writeManifest(folder: string, issuance: Issuance, admins: Admins): Promise<string> {
  const cluster = async (name: keyof Admins): Promise<object> => ({
    connection: await admins[name].enrol(),
    scanInterval: '5s',
    rules: [{ namespaces: ['shop'], domains: [DOMAINS[name]], issuers: ['pebble'] }],
  });
  const [prod, staging] = await Promise.all([cluster('prod'), cluster('staging')]);
  const path = join(folder, 'fleet.yaml');
  await writeFile(path, stringify({ issuers: { pebble: issuance.issuer() }, clusters: { prod, staging } }));
  return path;
}
