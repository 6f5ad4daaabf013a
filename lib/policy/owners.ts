import type { Sighting } from '../records.ts';

export interface Markers {
  secret: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** The kind of the object that the Secret's controller reference names. */
  controller?: string;
}

/** `renews` is false for tools that only deploy the Secret. Its own opt-in takes it from those, and from no others. */
const OWNERS: { name: string; renews: boolean; markers: string[] }[] = [
  // Copies come first, because they carry their source's markers too.
  { name: 'reflector', renews: true, markers: ['reflector.v1.k8s.emberstack.com/reflects'] },
  { name: 'kubed', renews: true, markers: ['kubed.appscode.com/origin', 'kubed.appscode.com/origin.name'] },
  {
    name: 'replicator',
    renews: true,
    markers: ['replicator.v1.mittwald.de/replicate-from', 'replicator.v1.mittwald.de/replicated-at'],
  },
  {
    name: 'cert-manager',
    renews: true,
    markers: [
      'cert-manager.io/certificate-name',
      'cert-manager.io/issuer-name',
      'cert-manager.io/next-private-key',
      'controller.cert-manager.io/fao',
      'certmanager.k8s.io/certificate-name',
      'certmanager.k8s.io/issuer-name',
    ],
  },
  { name: 'gardener', renews: true, markers: ['cert.gardener.cloud/certificate', 'cert.gardener.cloud/backup'] },
  {
    name: 'openshift-service-ca',
    renews: true,
    markers: [
      'service.beta.openshift.io/originating-service-name',
      'service.alpha.openshift.io/originating-service-name',
    ],
  },
  { name: 'openshift-acme', renews: true, markers: ['acme.openshift.io/status', 'acme.openshift.io/temporary'] },
  {
    name: 'external-secrets',
    renews: true,
    markers: ['managed', 'created-by', 'data-hash'].map((name) => `reconcile.external-secrets.io/${name}`),
  },
  {
    name: 'sealed-secrets',
    renews: true,
    markers: ['sealed-secrets-key', 'managed', 'patch', 'skip-set-owner-references'].map(
      (name) => `sealedsecrets.bitnami.com/${name}`,
    ),
  },
  { name: 'linkerd', renews: true, markers: ['linkerd.io/control-plane-component', 'linkerd.io/control-plane-ns'] },
  { name: 'kyverno', renews: true, markers: ['cert.kyverno.io/managed-by'] },
  { name: 'argo-cd', renews: false, markers: ['argocd.argoproj.io/tracking-id'] },
  { name: 'flux', renews: false, markers: ['kustomize.toolkit.fluxcd.io/name', 'helm.toolkit.fluxcd.io/name'] },
  { name: 'helm', renews: false, markers: ['meta.helm.sh/release-name'] },
];

const MESH_SECRETS = new Map([
  ['linkerd-identity-issuer', 'linkerd'],
  ['istio-ca-secret', 'istio'],
  ['cacerts', 'istio'],
]);

export function ownerOf({ secret, labels, annotations, controller }: Markers): Sighting['owner'] {
  const marked = OWNERS.find(({ markers }) => markers.some((marker) => marker in labels || marker in annotations));
  if (marked?.renews) return { name: marked.name, renews: true };
  const keeper = MESH_SECRETS.get(secret) ?? controller;
  if (keeper) return { name: keeper.slice(0, 63), renews: true };
  const deployer = marked?.name ?? (labels['app.kubernetes.io/managed-by'] === 'Helm' ? 'helm' : undefined);
  return deployer ? { name: deployer, renews: false } : undefined;
}
