import type { V1Secret, V1SelfSubjectAccessReview, V1Status } from '@kubernetes/client-node';
import { Failure } from '../failure.ts';
import type { Secret, SecretVersion } from '../policy/sighting.ts';
import type { ClusterClient } from '../ports.ts';
import type { SecretName } from '../records.ts';
import { type Access, createTransport, PageTooLarge } from './transport.ts';

const TLS_TYPE = 'kubernetes.io/tls';
const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
const PAGE_SIZE = 500;
const MOST_RESTARTS = 2;

export function createClusterClient(access: Access): ClusterClient {
  const send = createTransport(access);

  async function* list<T>(
    namespace: string | undefined,
    accept: string | undefined,
    convert: (item: V1Secret) => T,
    signal: AbortSignal,
  ): AsyncIterable<T[]> {
    let limit = PAGE_SIZE;
    for (let token: string | undefined, restarts = 0; ;) {
      const query = new URLSearchParams({
        fieldSelector: `type=${TLS_TYPE}`,
        limit: String(limit),
        ...(token && { continue: token }),
      });
      const path = `${collection(namespace)}?${query.toString()}`;
      const expect = token && restarts < MOST_RESTARTS ? [410] : [];
      const reply = await send<{ items?: V1Secret[]; metadata?: { continue?: string } }>(
        { method: 'GET', path, accept, expect },
        signal,
      ).catch((error: unknown) => {
        if (error instanceof PageTooLarge && limit > 1) return undefined;
        throw error;
      });
      // A few huge Secrets must not keep a cluster from being listed.
      if (!reply) {
        limit = Math.ceil(limit / 8);
        continue;
      }
      const { status, body } = reply;
      // The snapshot behind the token is gone, so only a new list can be complete.
      if (status === 410) {
        [token, restarts] = [undefined, restarts + 1];
        continue;
      }
      yield (body.items ?? []).map(convert);
      token = body.metadata?.continue;
      if (!token) return;
    }
  }

  return {
    listVersions: (namespace, signal) => list(namespace, METADATA_ONLY, toVersion, signal),
    listSecrets: (namespace, signal) => list(namespace, undefined, toSecret, signal),

    async read(name, signal) {
      const { status, body } = await send<unknown>({ method: 'GET', path: pathOf(name), expect: [404] }, signal);
      if (status !== 404) return (body as V1Secret).type === TLS_TYPE ? toSecret(body as V1Secret) : undefined;
      // A gateway in front of the cluster can answer 404 too, and that says nothing about the Secret.
      if ((body as V1Status | undefined)?.reason === 'NotFound') return undefined;
      throw new Failure('ClusterUnreachable', 'The server answered 404, but not as a Kubernetes API server.');
    },

    async write(version, { pair, annotations, dryRun }, signal) {
      const { uid, resourceVersion } = version;
      const data = { 'tls.crt': pair.chain.toString('base64'), 'tls.key': pair.key.toString('base64') };
      const path = `${pathOf(version)}?fieldManager=certfleet${dryRun ? '&dryRun=All' : ''}`;
      const patch = { metadata: { uid, resourceVersion, annotations }, data };
      const { status, body } = await send<V1Secret>({ method: 'PATCH', path, body: patch, expect: [404, 409] }, signal);
      return status < 300 ? toSecret(body) : undefined;
    },

    async isAllowed({ verb, namespace }, signal) {
      const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
      const review = { spec: { resourceAttributes: { verb, namespace, resource: 'secrets' } } };
      const { body } = await send<V1SelfSubjectAccessReview>({ method: 'POST', path, body: review }, signal);
      return body.status?.allowed === true;
    },

    async hasCertManager(signal) {
      // Where discovery is forbidden we cannot tell, and assuming that it is installed is the cautious answer.
      return (await send({ method: 'GET', path: '/apis/cert-manager.io', expect: [403, 404] }, signal)).status !== 404;
    },
  };
}

function collection(namespace: string | undefined): string {
  return namespace ? `/api/v1/namespaces/${encodeURIComponent(namespace)}/secrets` : '/api/v1/secrets';
}

function pathOf({ namespace, secret }: SecretName): string {
  return `${collection(namespace)}/${encodeURIComponent(secret)}`;
}

function toVersion({ metadata = {} }: V1Secret): SecretVersion {
  const { namespace = '', name = '', uid = '', resourceVersion = '' } = metadata;
  return { namespace, secret: name, uid, resourceVersion };
}

function toSecret(item: V1Secret): Secret {
  const { metadata = {}, data = {}, immutable = false } = item;
  return {
    ...toVersion(item),
    labels: metadata.labels ?? {},
    annotations: metadata.annotations ?? {},
    controller: metadata.ownerReferences?.find((reference) => reference.controller)?.kind,
    immutable,
    writer: metadata.managedFields?.findLast(({ fieldsV1 }) => JSON.stringify(fieldsV1)?.includes('"f:tls.crt"'))
      ?.manager,
    pair: { chain: Buffer.from(data['tls.crt'] ?? '', 'base64'), key: Buffer.from(data['tls.key'] ?? '', 'base64') },
  };
}
