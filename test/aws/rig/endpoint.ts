// The one AWS endpoint that the functions see. It judges each call by the caller's role, records it, and passes it on.
import { once } from 'node:events';
import { createServer, type IncomingMessage, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { Access } from './iam.ts';
import { arnOf } from './template.ts';

export interface Call extends Access {
  /** The access key id. Each function has its own name for one. */
  caller: string;
  allowed: boolean;
}

interface Options {
  dynamodb: string;
  moto: string;
  allows: (caller: string, access: Access) => boolean;
  /** Answers DescribeCluster, to which moto would give an address outside this machine. */
  describeCluster: (name: string) => object;
}

/** What IAM is asked, for each service's requests. */
const ACCESSES: Record<string, (operation: string, text: string, path: string) => Access[]> = {
  dynamodb(operation, text) {
    const input = JSON.parse(text);
    const tables = input.RequestItems ?? { [input.TableName]: { Keys: [input.Item ?? input.Key ?? []].flat() } };
    return Object.keys(tables).map((table) => ({
      action: `dynamodb:${operation}`,
      resource: arnOf('dynamodb', `table/${table}${input.IndexName ? `/index/${input.IndexName}` : ''}`),
      context: { 'dynamodb:LeadingKeys': tables[table].Keys.map(({ pk }) => pk.S) },
    }));
  },
  sqs: (operation, text) => [
    {
      action: `sqs:${operation.replace(/Batch$/, '')}`,
      resource: arnOf('sqs', JSON.parse(text).QueueUrl.split('/').at(-1)),
    },
  ],
  kms(operation, text) {
    const { KeyId, EncryptionContext = {} } = JSON.parse(text);
    const context = Object.entries(EncryptionContext).map(([key, value]) => [`kms:EncryptionContext:${key}`, value]);
    return [{ action: `kms:${operation}`, resource: KeyId, context: Object.fromEntries(context) }];
  },
  events: (operation, text) =>
    JSON.parse(text).Entries.map(({ EventBusName = 'default', Source }) => ({
      action: `events:${operation}`,
      resource: arnOf('events', `event-bus/${EventBusName}`),
      context: { 'events:source': Source },
    })),
  sts(_, text) {
    const { Action, RoleArn = '*', ExternalId } = Object.fromEntries(new URLSearchParams(text));
    return [{ action: `sts:${Action}`, resource: RoleArn, context: { 'sts:ExternalId': ExternalId } }];
  },
  eks(_, __, path) {
    const name = /^\/clusters\/([^/]+)$/.exec(path)?.[1];
    return [{ action: name ? 'eks:DescribeCluster' : `eks:${path}`, resource: arnOf('eks', `cluster/${name}`) }];
  },
};

export async function startEndpoint({ dynamodb, moto, allows, describeCluster }: Options) {
  const calls: Call[] = [];

  async function answer(incoming: IncomingMessage) {
    const { method, url: path = '/', headers } = incoming;
    const body = await buffer(incoming);
    const [, caller, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)\//.exec(headers.authorization ?? '') ?? [];
    const operation = String(headers['x-amz-target']).replace(/.*\./, '');
    const accesses = ACCESSES[service]?.(operation, body.toString(), path) ?? [
      { action: `${service}:${operation}`, resource: 'unknown' },
    ];
    const judged = accesses.map((access) => ({ ...access, caller, allowed: allows(caller, access) }));
    calls.push(...judged);

    const refused = judged.find(({ allowed }) => !allowed);
    if (refused) {
      const message = `${caller} is not authorized to perform ${refused.action} on ${refused.resource}`;
      return { status: 403, body: JSON.stringify({ __type: 'AccessDeniedException', message }) };
    }
    if (service === 'eks') {
      return { status: 200, body: JSON.stringify({ cluster: describeCluster(path.replace('/clusters/', '')) }) };
    }
    const upstream = request((service === 'dynamodb' ? dynamodb : moto) + path, { method, headers, agent: false });
    const [reply] = (await once(upstream.end(body), 'response')) as [IncomingMessage];
    return { status: Number(reply.statusCode), headers: reply.headers, body: await buffer(reply) };
  }

  const server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    answer(incoming).then(
      ({ status, headers, body }) => outgoing.writeHead(status, headers).end(body),
      (error: Error) => outgoing.writeHead(400).end(JSON.stringify({ __type: 'RigFailed', message: error.message })),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    stop() {
      server.close().closeAllConnections();
      return once(server, 'close');
    },
  };
}
