// Reading the inventory, and asking for a renewal.
import { keys } from '../keys.ts';
import { type Context, decide, type Decision } from '../policy/decide.ts';
import { plan, requestRenewal } from '../policy/plan.ts';
import { missingSecret, observe, sight } from '../policy/sighting.ts';
import { isStale, statusOf } from '../policy/status.ts';
import { isAskedFor } from '../policy/wanting.ts';
import type { Services } from '../ports.ts';
import { LEAVE_FIXES } from '../reasons.ts';
import type { Cluster, SecretName, Sighting, Status, Target } from '../records.ts';
import { clusterClient, whileCallerWaits } from './clients.ts';
import { requireCluster } from './clusters.ts';
import { contextOf, type Fleet, loadFleet } from './context.ts';
import { dispatch } from './dispatch.ts';
import { type Caller, notFound, Refusal } from './refusal.ts';
import { listAll, update } from './rows.ts';
import { lookAround, type Surroundings } from './surroundings.ts';
import { nameOf } from './survey.ts';

/** A target as judged at the moment of reading. */
export interface Judged {
  target: Target;
  context: Context;
  decision: Decision;
  status: Status;
  now: number;
}

export interface Position {
  cluster: string;
  after?: string;
}

export interface Search {
  cluster?: string;
  namespace?: string;
  matches(judged: Judged): boolean;
  from?: Position;
  limit: number;
}

/** A page stops after this many reads of the table, full or not, so that a rare match cannot time a request out. */
const MOST_READS = 50;

export async function listCertificates(
  services: Services,
  search: Search,
): Promise<{ found: Judged[]; next?: Position }> {
  const { store } = services;
  const { from, limit } = search;
  const fleet = await loadFleet(services);
  const clusters = search.cluster ? [await requireCluster(services, search.cluster)] : await listAll(store, 'cluster');
  const prefix = search.namespace && `${search.namespace}/`;
  const found: Judged[] = [];
  let reads = 0;

  for (const { value: cluster } of clusters.filter(({ key }) => key.name >= (from?.cluster ?? ''))) {
    const { judge } = await judgeFor(services, fleet, cluster);
    let after = cluster.name === from?.cluster && from.after?.startsWith(prefix ?? '') ? from.after : undefined;
    do {
      if (reads++ === MOST_READS) return { found, next: { cluster: cluster.name, after } };
      const page = await store.list('target', cluster.id, { prefix, after, limit: Math.max(limit + 1, 200) });
      for (const { key, value } of page.rows) {
        const judged = judge(value);
        if (search.matches(judged)) {
          if (found.length === limit) return { found, next: { cluster: cluster.name, after } };
          found.push(judged);
        }
        after = key.name;
      }
      after = page.next;
    } while (after);
  }
  return { found };
}

export async function getCertificate(services: Services, clusterName: string, name: SecretName): Promise<Judged> {
  const { value: cluster } = await requireCluster(services, clusterName);
  const [fleet, row] = await Promise.all([loadFleet(services), services.store.get(keys.target(cluster.id, name))]);
  if (!row) throw notFound(`TLS Secret ${nameOf(name)} in the inventory of cluster ${clusterName}`);
  return (await judgeFor(services, fleet, cluster)).judge(row.value);
}

/** Puts the Secret on the usual queue. The cluster is asked only if the inventory would have us refuse. */
export async function renewCertificate(
  services: Services,
  clusterName: string,
  name: SecretName,
  caller: Caller,
): Promise<Judged> {
  const { store, clock, log } = services;
  const receivedAt = clock.now();
  const { value: cluster } = await requireCluster(services, clusterName);
  const key = keys.target(cluster.id, name);
  const [fleet, loaded] = await Promise.all([loadFleet(services), store.get(key)]);
  const { context, judge } = await judgeFor(services, fleet, cluster);
  const isManaged = loaded && judge(loaded.value).decision.action !== 'leave';
  const found = isManaged ? undefined : await look(services, context, name, caller);

  const absent = notFound(`TLS Secret ${nameOf(name)} in cluster ${clusterName}`);
  let accepted = false;
  const row = await update(store, loaded ?? key, (stored) => {
    const known = stored ?? { cluster: clusterName, ...name, timers: {} };
    const isNews = found && stored?.seen?.resourceVersion === loaded?.value.seen?.resourceVersion;
    const target = isNews ? found.surroundings.apply(observe(known, found.seen)) : known;
    if (target.seen?.defect === 'Missing' && !isAskedFor(target, context)) throw absent;
    const { decision } = judge(target);
    if (decision.action === 'leave') {
      throw new Refusal('NotManaged', decision.message, { reason: decision.reason, fix: LEAVE_FIXES[decision.reason] });
    }
    const requested = requestRenewal(target, caller.name, receivedAt, clock.now());
    accepted = requested !== target;
    return plan(requested, context, clock.now());
  });
  if (!row) throw absent;
  if (accepted) log.info('A renewal was requested', { cluster: clusterName, ...name, caller: caller.name });
  await dispatch(services, 'renewal', [row]);
  return judge(row.value);
}

/** Undefined for a namespace that we have been told to stay out of. */
async function look(
  services: Services,
  context: Context,
  name: SecretName,
  caller: Caller,
): Promise<{ seen: Sighting; surroundings: Surroundings } | undefined> {
  const { connection, namespaces } = context.cluster.settings;
  if (namespaces && !namespaces.includes(name.namespace)) return undefined;
  const client = await clusterClient(services, connection);
  return whileCallerWaits(caller.signal, async (signal) => {
    const secret = (await client.read(name, signal)) ?? missingSecret(name);
    const certManagerInstalled = context.certManagerInstalled && (await client.hasCertManager(signal));
    const surroundings = await lookAround(
      client,
      services.clock,
      { namespaces: [name.namespace], partial: true, certManagerInstalled },
      signal,
    );
    return { seen: sight(secret, services.clock.now()), surroundings };
  });
}

async function judgeFor(
  services: Services,
  fleet: Fleet,
  cluster: Cluster,
): Promise<{ context: Context; judge: (target: Target) => Judged }> {
  const scan = (await services.store.get(keys.scan(cluster.id)))?.value;
  const context = contextOf(fleet, cluster, scan);
  const judge = (target: Target): Judged => {
    const now = services.clock.now();
    const decision = decide(target, context, now);
    const status = statusOf(target, decision, isStale(cluster, scan, services.tickInterval, now), now);
    return { target, context, decision, status, now };
  };
  return { context, judge };
}
