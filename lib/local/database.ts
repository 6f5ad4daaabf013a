// dynalite, called as functions. Going through HTTP would cost more than all the rest of a renewal, and would open a port
// that checks no credentials. These modules are not public, which is why the package is pinned to an exact version.
import { createRequire } from 'node:module';
import { Readable } from 'node:stream';
import { callbackify, promisify } from 'node:util';
import {
  CreateTableCommand,
  type CreateTableCommandInput,
  DynamoDBClient,
  type PutItemCommandInput,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import { Level } from 'level';
import { messageOf } from '../failure.ts';

export interface Database {
  client: DynamoDBClient;
  close(): Promise<void>;
}

type Done<T> = (error: unknown, result?: T) => void;

interface Engine {
  db: {
    get(key: string, done: Done<unknown>): void;
    getSync(key: string): unknown;
    values(range: object): AsyncIterable<unknown>;
    createValueStream(range: object): Readable;
  };
  getTable(name: string, done: Done<object>): void;
  lifecycleManager: { gracefulClose(done: Done<void>): void };
}

interface Schema {
  types: object;
  custom: unknown;
}

/** A request as dynalite's actions take it. */
type Checked = Partial<Record<'_condition', object>>;

const load = createRequire(import.meta.url) as <T>(path: string) => T;
const engines = load<{ create(options: { path?: string; createTableMs: number }): Engine }>('dynalite/db');
const validations = load<{
  checkTypes(input: object, types: object): Checked;
  checkValidations(input: object, types: object, custom: unknown, engine: Engine): void;
}>('dynalite/validations');

/** Runs dynalite in this process, with the table made. With no `path` it keeps nothing. */
export async function openDatabase(table: CreateTableCommandInput, path?: string): Promise<Database> {
  if (path) await checkAvailable(path);
  const engine = engines.create({ path, createTableMs: 0 });
  const client = clientOf(engine);
  // Not by listing the tables first, which reads every key and leaves an iterator open.
  await client.send(new CreateTableCommand(table)).catch((error: Error) => {
    if (error.name !== 'ResourceInUseException') throw error;
  });
  const waiting = { client, minDelay: 0.01, maxDelay: 0.1, maxWaitTime: 30 };
  await waitUntilTableExists(waiting, { TableName: table.TableName });

  // It would read the table's description from disk for every call.
  const description = await promisify(engine.getTable.bind(engine))(String(table.TableName));
  engine.getTable = (_name, done) => done(null, description);
  // A trip to the thread pool costs several times as much as the read.
  const { db } = engine;
  db.get = callbackify(async (key: string) => db.getSync(key));
  // Its own stream never closes the iterator, so each query would hold memory and replaced files for ever.
  db.createValueStream = (range) => Readable.from(db.values(range));
  return { client, close: () => promisify(engine.lifecycleManager.gracefulClose.bind(engine.lifecycleManager))() };
}

function clientOf(engine: Engine): DynamoDBClient {
  const client = new DynamoDBClient({ region: 'local', defaultsMode: 'standard', cacheMiddleware: true });
  client.middlewareStack.add(
    (_next, { commandName = '' }) => {
      const operation = commandName.replace(/^./, (first) => first.toLowerCase()).replace(/Command$/, '');
      const { types, custom } = load<Schema>(`dynalite/validations/${operation}`);
      const act = promisify(
        load<(engine: Engine, input: object, done: Done<object>) => void>(`dynalite/actions/${operation}`),
      );
      const check = (input: object): Checked => {
        const checked = validations.checkTypes(input, types);
        validations.checkValidations(checked, types, custom, engine);
        return checked;
      };
      return async ({ input }) => {
        try {
          return { output: { ...(await act(engine, withCondition(input, check))), $metadata: {} }, response: {} };
        } catch (error) {
          throw asSdkError(error);
        }
      };
    },
    { step: 'initialize', priority: 'high' },
  );
  return client;
}

/** Parsed conditions, as JSON in which each value is its own placeholder's name. */
const conditions = new Map<string, string>();

/** Parsing its condition is a third of a write's cost, and the store has only a few. */
function withCondition(input: object, check: (input: object) => Checked): Checked {
  const { ConditionExpression: text, ExpressionAttributeValues: values = {}, ...rest } = input as PutItemCommandInput;
  if (!text) return check(input);
  let parsed = conditions.get(text);
  if (!parsed) {
    const names = Object.fromEntries(Object.keys(values).map((name) => [name, { S: name }]));
    parsed = JSON.stringify(check({ ...input, ExpressionAttributeValues: names })['_condition']);
    conditions.set(text, parsed);
  }
  const fill = (_key: string, node: { S?: string } | null): unknown => (node?.S && values[node.S]) ?? node;
  return { ...check(rest), _condition: JSON.parse(parsed, fill) as object };
}

function asSdkError(error: unknown): unknown {
  const { body } = error as { body?: { __type: string; message?: string } };
  return body ? Object.assign(new Error(body.message), { name: body.__type.replace(/^.*#/, '') }) : error;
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
