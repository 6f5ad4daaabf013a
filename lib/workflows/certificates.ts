// An operator's requests about one certificate.
import { keys } from '../keys.ts';
import type { Context } from '../policy/decide.ts';
import { plan, requestRenewal } from '../policy/plan.ts';
import { missingSecret, observe, sight } from '../policy/sighting.ts';
import { isAskedFor } from '../policy/wanting.ts';
import type { Services } from '../ports.ts';
import { LEAVE_FIXES } from '../reasons.ts';
import type { SecretName, Sighting } from '../records.ts';
import { clusterClient, whileCallerWaits } from './clients.ts';
import { dispatch } from './dispatch.ts';
import { type Judged, judgeOf } from './listing.ts';
import { type Caller, notFound, Refusal } from './refusal.ts';
import { update } from './rows.ts';
import { lookAround, type Surroundings } from './surroundings.ts';
import { nameOf } from './survey.ts';

/** Puts the Secret on the usual queue. The cluster is asked only if the inventory would have us refuse. */
export async function renewCertificate(
  services: Services,
  clusterName: string,
  name: SecretName,
  caller: Caller,
): Promise<Judged> {
  const { store, clock, log } = services;
  const receivedAt = clock.now();
  const { cluster, context, judge } = await judgeOf(services, clusterName);
  const key = keys.target(cluster.id, name);
  const loaded = await store.get(key);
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
