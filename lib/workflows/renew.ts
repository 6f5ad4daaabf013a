import { Failure } from '../failure.ts';
import { keys, lineageIdOf } from '../keys.ts';
import type { PairBytes } from '../pki/contents.ts';
import { sha256 } from '../pki/digest.ts';
import { type Context, decide, type Renew } from '../policy/decide.ts';
import { checkPair } from '../policy/issuance.ts';
import { beginAttempt, plan } from '../policy/plan.ts';
import { INSTALLATION_ANNOTATION, observe, type Secret, sight } from '../policy/sighting.ts';
import { hasCome } from '../policy/waking.ts';
import type { ClusterClient, Row, Services } from '../ports.ts';
import type { Step, Target } from '../records.ts';
import { MINUTE } from '../time.ts';
import { type Attempt, failed, finish, lostEntry, type Outcome, save } from './attempt.ts';
import { clusterClient } from './clients.ts';
import { consult } from './consult.ts';
import { isSameContext, loadContext } from './context.ts';
import { recountSoon } from './dispatch.ts';
import { remember } from './history.ts';
import { withLease } from './lease.ts';
import { storePair } from './pairs.ts';
import { publish } from './publish.ts';
import { update } from './rows.ts';
import { supply } from './supply.ts';
import { abandon } from './tidy.ts';

/** How many times an attempt reads and decides again after finding that the Secret has changed under it. */
const MOST_ROUNDS = 5;

/** Runs those of a target's tasks whose time has come. A repeated or early call does nothing. */
export async function attendTarget(services: Services, found: Row<'target'>, signal: AbortSignal): Promise<void> {
  const { store, clock } = services;
  const { key, value } = found;
  const context = await loadContext(services, value.cluster, key.group);
  if (!context) {
    await abandon(services, key, MINUTE);
    await store.delete(found);
    return;
  }

  const row = hasCome(plan(value, context, clock.now()).timers.ari, clock.now())
    ? await consult(services, found, context, signal)
    : found;
  const ran = row && (await attemptRenewal(services, row, context, signal));
  const wrote = ran === 'renewed' || ran === 'restored';
  if (wrote || ran === 'failed') await recountSoon(services, key.group);
  if (wrote || ran === 'gone') return;

  // A scan passes over a target that is leased or queued, so a change of settings meanwhile is ours to apply.
  const latest = (await loadContext(services, value.cluster, key.group)) ?? context;
  await update(store, key, (stored) => {
    return stored && { ...plan(stored, latest, clock.now()), queuedUntil: ran ? stored.queuedUntil : undefined };
  });
}

function attemptRenewal(
  services: Services,
  row: Row<'target'>,
  context: Context,
  signal: AbortSignal,
): Promise<Outcome['kind'] | undefined> {
  let before: Target | undefined;
  const begin = (stored: Target | undefined): Target | undefined => {
    const now = services.clock.now();
    before = stored && plan(stored, context, now);
    if (!before || !hasCome(before.timers.renew, now)) return undefined;
    return beginAttempt(before, decide(before, context, now) as Renew, context, now);
  };
  return withLease(services, row, begin, signal, async (lease) => {
    if (before?.attempt) await remember(services, row.key, lostEntry(before.attempt));
    const attempt = { services, lease, context, urgent: before?.request?.tried === false, target: lease.row.value };
    const outcome = await run(attempt).catch((error: unknown) => failed(attempt, error));
    await finish(attempt, outcome);
    if (outcome.kind !== 'gone') await publish(services, [lease.row]);
    return outcome.kind;
  });
}

async function run(attempt: Attempt): Promise<Outcome> {
  const { services, lease } = attempt;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    if (attempt.context.paused) return { kind: 'needless' };
    const cluster = await clusterClient(services, attempt.context.cluster.settings.connection);
    const secret = await cluster.read(attempt.target, lease.signal);
    if (!secret) return { kind: 'gone' };
    attempt.target = observe(attempt.target, sight(secret, services.clock.now()));
    const decision = decide(attempt.target, attempt.context, services.clock.now());
    if (decision.action !== 'renew') return { kind: 'needless' };
    const outcome = await renew(attempt, cluster, secret, decision);
    if (outcome) return outcome;
  }
  throw new Failure(
    'SecretContended',
    `The Secret changed between our read and our write ${MOST_ROUNDS} times running.`,
  );
}

/** Gives undefined when the Secret has changed since it was read. */
async function renew(
  attempt: Attempt,
  cluster: ClusterClient,
  secret: Secret,
  decision: Renew,
): Promise<Outcome | undefined> {
  const { services, lease, context, urgent, target } = attempt;
  const { key } = lease.row;
  const annotations = { [INSTALLATION_ANNOTATION]: services.installation };
  // The blank line makes the trial a change of data, as the real write will be.
  const trial = { ...secret.pair, chain: Buffer.concat([secret.pair.chain, Buffer.from('\n')]) };
  if (!(await cluster.write(secret, { pair: trial, annotations, dryRun: true }, lease.signal))) return undefined;

  const reach = (step: Step): Promise<void> => save(attempt, step);
  const stillStands = async (): Promise<boolean> => {
    const latest = await loadContext(services, target.cluster, key.group);
    // A cluster that has been removed is as good as paused, and its clean-up follows.
    attempt.context = latest ?? { ...context, paused: true };
    return isSameContext(attempt.context, context, decision.wanted);
  };
  const supplied = await supply(services, { key, target, decision, context, urgent, reach, stillStands }, lease.signal);
  if (supplied.kind !== 'ready') return supplied;

  // An order can take minutes. The brake, the rules or the cluster itself may have changed in that time.
  if (!(await stillStands())) return undefined;

  const leaf = checkPair(supplied.pair, decision.wanted.names, services.clock.now());
  if (typeof leaf === 'string') {
    throw new Failure('CertificateRejected', `The stored pair was not written, because ${leaf}.`);
  }
  const { fingerprint } = leaf;
  const replaces = target.seen?.defect ? undefined : target.seen?.leaf?.fingerprint;
  attempt.target = { ...target, delivering: { fingerprint, issuer: supplied.issuer, replaces } };
  await save(attempt, 'deliver');
  await keepReplaced(attempt, secret.pair, fingerprint);
  const written = await cluster.write(secret, { pair: supplied.pair, annotations }, lease.signal);
  if (!written) return undefined;
  attempt.target = observe(attempt.target, sight(written, services.clock.now()));
  if (attempt.target.delivering) {
    throw new Failure('SecretWriteRefused', 'The cluster altered the pair as it was written.');
  }
  return { kind: target.delivered?.fingerprint === fingerprint ? 'restored' : 'renewed' };
}

async function keepReplaced(
  { services, lease, target: { seen } }: Attempt,
  pair: PairBytes,
  successor: string,
): Promise<void> {
  if (pair.chain.length + pair.key.length === 0) return;
  const id = lineageIdOf(lease.row.key);
  const previous = seen?.leaf && !seen.defect ? seen.leaf.fingerprint : sha256(Buffer.concat([pair.chain, pair.key]));
  await storePair(services, id, previous, pair);
  // No lease fences this write, and a worker that wakes late must not displace what a later delivery has kept.
  await update(services.store, keys.lineage(id), (value) =>
    value?.current?.leaf.fingerprint === successor ? { ...value, previous } : undefined,
  );
}
