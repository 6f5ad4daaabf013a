import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { promisify } from 'node:util';
import {
  CreateTableCommand,
  type CreateTableCommandInput,
  DynamoDBClient,
  ListTablesCommand,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { Level } from 'level';
import { messageOf } from '../failure.ts';

export interface Database {
  client: DynamoDBClient;
  close(): Promise<void>;
}

/** Runs dynalite in this process, with the table made. With no `path` it keeps nothing. */
export async function openDatabase(table: CreateTableCommandInput, path?: string): Promise<Database> {
  if (path) await checkAvailable(path);
  const server = dynalite({ path, createTableMs: 0 });
  // dynalite checks no credentials, and any local process or web page could otherwise rewrite the rules.
  const accessKeyId = randomBytes(16).toString('hex');
  const [handle] = server.listeners('request') as [RequestListener];
  server.removeAllListeners('request').on('request', (request: IncomingMessage, response: ServerResponse) => {
    if (request.headers.authorization?.includes(`Credential=${accessKeyId}/`)) handle(request, response);
    else response.writeHead(403).end();
  });
  // Our own client is the only one, and must never find that a connection was closed under it.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const client = new DynamoDBClient({
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    region: 'local',
    credentials: { accessKeyId, secretAccessKey: 'unchecked' },
    defaultsMode: 'standard',
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
  });
  const { TableNames = [] } = await client.send(new ListTablesCommand());
  if (TableNames.length === 0) await client.send(new CreateTableCommand(table));
  await waitUntilTableExists(
    { client, minDelay: 0.01, maxDelay: 0.1, maxWaitTime: 30 },
    { TableName: table.TableName },
  );

  return {
    client,
    async close() {
      client.destroy();
      await promisify(server.close.bind(server))();
    },
  };
}

/** dynalite would meet a locked or damaged database with an uncaught error that does not name the cause. */
async function checkAvailable(path: string): Promise<void> {
  const level = new Level(path);
  await level.open().catch(({ cause }: { cause: NodeJS.ErrnoException }) => {
    const why = cause.code === 'LEVEL_LOCKED' ? 'another certfleet is using it' : messageOf(cause);
    throw new Error(`Could not open ${path}: ${why}.`);
  });
  await level.close();
}
