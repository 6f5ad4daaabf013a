// The tasks that a lineage runs on timers of its own.
import { keys, lineageIdOf } from '../keys.ts';
import { hasCome } from '../policy/waking.ts';
import type { Row, Services } from '../ports.ts';
import type { Key, Lineage } from '../records.ts';
import { DAY, HOUR } from '../time.ts';
import { loadFleet } from './context.ts';
import { forgetHistory } from './history.ts';
import { withLease } from './lease.ts';
import { withdraw } from './proofs.ts';
import { listAll, update } from './rows.ts';

/** Long enough for a Secret that is deleted and made again to get its certificate back without an order. */
const GRACE = 7 * DAY;

/** Called when a target is forgotten. Its history goes now, and its keys after `grace` unless it has come back by then. */
export async function abandon(services: Services, target: Key<'target'>, grace = GRACE): Promise<void> {
  await forgetHistory(services, target);
  const discard = services.clock.now() + grace;
  const key = keys.lineage(lineageIdOf(target));
  await update(services.store, key, (value) => value && { ...value, timers: { ...value.timers, discard } });
}

/** Removes TXT records that were left behind and pairs that are no longer needed, and at last the lineage itself. */
export async function tidyLineage(services: Services, row: Row<'lineage'>, signal: AbortSignal): Promise<void> {
  const { store, clock, log } = services;
  const begin = (value: Lineage | undefined): Lineage | undefined =>
    Object.values(value?.timers ?? {}).some((time) => hasCome(time, clock.now())) ? value : undefined;

  await withLease(services, row, begin, signal, async (lease) => {
    const { members, current, previous, proofs, timers } = lease.row.value;
    const discarding = hasCome(timers.discard, clock.now());
    const unwanted = discarding && (await store.getMany(members)).length === 0;
    const kept = unwanted ? [] : [current?.leaf.fingerprint, previous];
    for (const pair of await listAll(store, 'pair', row.key.group)) {
      if (!kept.includes(pair.key.name)) await store.delete(pair);
    }

    const left = proofs.length > 0 ? await withdraw(services, (await loadFleet(services)).issuers, proofs) : [];
    for (const { name, trouble } of left) log.warn('Could not remove a TXT record', { record: name, detail: trouble });
    if (unwanted && left.length === 0 && (await lease.remove())) return;

    const retry = left.length > 0 ? clock.now() + HOUR : undefined;
    await lease.release((value) => {
      const settled = discarding && value.timers.discard === timers.discard;
      const discard = unwanted ? retry : settled ? undefined : value.timers.discard;
      return { ...value, proofs: left, timers: { tidy: retry, discard } };
    });
  });
}
