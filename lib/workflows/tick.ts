import pMap from 'p-map';
import { keys } from '../keys.ts';
import { deadlineOf } from '../policy/timing.ts';
import { hasCome, inTurn, wakeTime } from '../policy/waking.ts';
import type { Lane, Row, Services } from '../ports.ts';
import type { WorkKind } from '../records.ts';
import { dispatch, roomIn } from './dispatch.ts';
import { update } from './rows.ts';

/** Queues what is due. The pulse is written last, so a tick that could not do its work does not count as one. */
export async function tick(services: Services): Promise<void> {
  await pMap(['scan', 'renewal'] as const, (lane) => fill(services, lane), { stopOnError: false });
  await update(services.store, keys.pulse(), () => ({ tickedAt: services.clock.now() }));
}

async function fill(services: Services, lane: Lane): Promise<void> {
  const { store, clock } = services;
  const room = await roomIn(services, lane);
  if (room === 0) return;
  const now = clock.now();
  const hinted = await store.getMany(await store.due(lane, now, room));
  const due = hinted.filter(({ value }) => hasCome(wakeTime(value), now));
  const urgency = ({ value }: Row<WorkKind>): number =>
    'seen' in value ? deadlineOf(value.seen, now) : (wakeTime(value) ?? now);
  await dispatch(services, lane, inTurn(due, ({ key }) => key.group, urgency).slice(0, room));
}
