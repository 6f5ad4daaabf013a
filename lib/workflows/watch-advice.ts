// Nearly every poll of a CA's renewal information gets the answer that the last one did. So a scan, which has the targets
// in hand, makes those polls and writes nothing. Only a changed answer, or a failure, goes to a worker.
import pMap from 'p-map';
import { withDeadline } from '../deadline.ts';
import { Failure } from '../failure.ts';
import { adviceOn, isSameAdvice, isWatchDue } from '../policy/advice.ts';
import { type Context, decide } from '../policy/decide.ts';
import { plan } from '../policy/plan.ts';
import type { Services } from '../ports.ts';
import type { Advice, Target } from '../records.ts';
import { SECOND } from '../time.ts';
import { adviser } from './clients.ts';
import type { Inventory } from './inventory.ts';
import { update } from './rows.ts';

const PATIENCE = 20 * SECOND;

/** Makes the polls that fell due after `since`, and up to `until`. */
export async function watchAdvice(
  services: Services,
  { rows }: Inventory,
  context: Context,
  span: { since: number; until: number },
  signal: AbortSignal,
): Promise<void> {
  const { store, clock } = services;
  const due = [...rows.values()].filter(({ value }) => isWatchDue(value, context, span));
  const late = (): Error => new Failure('CaUnavailable', 'The CA was too slow to be asked during a scan.');
  await withDeadline(PATIENCE, late, signal, (deadline) =>
    pMap(
      due,
      async (row) => {
        if (await stands(services, row.value, context, deadline)) return;
        const handed = await update(store, row, (target) => {
          const advice = target && adviceOn(target);
          return (
            advice &&
            plan({ ...target, advice: { ...advice, every: undefined, nextAt: clock.now() } }, context, clock.now())
          );
        });
        if (handed) rows.set(row.key.name, handed);
      },
      { concurrency: 16, stopOnError: false },
    ),
  );
}

async function stands(services: Services, target: Target, context: Context, signal: AbortSignal): Promise<boolean> {
  const advice = adviceOn(target) as Advice;
  const decision = decide(target, context, services.clock.now());
  if (decision.action === 'leave') return true;
  try {
    for (const name of advice.issuer ? [advice.issuer] : decision.wanted.issuers) {
      const issuer = context.issuers.get(name);
      const answer =
        issuer &&
        (await (await adviser(services, issuer.settings)).renewalInfo(String(target.seen?.leaf?.renewalId), signal));
      if (!isSameAdvice(advice, answer)) return false;
    }
    return true;
  } catch (error) {
    // The worker that it goes to asks again, and reports the failure if it lasts.
    if (error instanceof Failure) return false;
    throw error;
  }
}
