import pMap from 'p-map';
import { errorFields } from '../failure.ts';
import { afterPublishing } from '../policy/announce.ts';
import type { Row, Services } from '../ports.ts';
import { update } from './rows.ts';

/** Sends these records' outboxes, and gives the records as they end up. What the bus does not take stays for later. */
export async function publish<K extends 'target' | 'scan' | 'revocation'>(
  services: Services,
  rows: Row<K>[],
): Promise<Row<K>[]> {
  const { store, bus, clock, log } = services;
  const events = rows.flatMap(({ value }) => value.outbox ?? []);
  if (events.length === 0) return rows;
  const { accepted, error } = await bus.publish(events);
  if (error) {
    log.warn('Some events will be sent again later', {
      events: events.length - accepted.length,
      ...errorFields(error),
    });
  }

  const settle = async (row: Row<K>): Promise<Row<K>> =>
    (row.value.outbox &&
      (await update(store, row, (value) => value && afterPublishing(value, accepted, clock.now())))) ??
    row;
  return pMap(rows, settle, { concurrency: 16 });
}
