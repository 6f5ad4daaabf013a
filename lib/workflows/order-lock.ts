import { keys } from '../keys.ts';
import { sha256 } from '../pki/digest.ts';
import type { Services } from '../ports.ts';
import type { Work } from '../records.ts';
import { MINUTE } from '../time.ts';
import { withLease } from './lease.ts';
import { pacer } from './poll.ts';

/**
 * Runs orders for one set of names on one account one at a time. A CA may hand two callers the same order, and its
 * certificate would then suit only one caller's key. Gives undefined if no turn came within a minute.
 */
export async function withOrderLock<T>(
  services: Services,
  accountUrl: string,
  names: string[],
  signal: AbortSignal,
  work: (signal: AbortSignal, waited: boolean) => Promise<T>,
): Promise<T | undefined> {
  const key = keys.lock(sha256(`${accountUrl} ${names.join()}`));
  const fresh = (): Work<never> => ({ timers: {} });
  const wait = pacer(services.clock, MINUTE, signal);
  for (let waited = false; ; waited = true) {
    const done = await withLease(services, key, fresh, signal, async (lock) => {
      try {
        return { result: await work(lock.signal, waited) };
      } finally {
        await lock.remove();
      }
    });
    if (done || !(await wait())) return done?.result;
  }
}
