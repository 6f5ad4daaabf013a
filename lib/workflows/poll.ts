import type { Clock } from '../ports.ts';
import { SECOND } from '../time.ts';

/**
 * Paces a loop that waits for something outside: short pauses at first, longer ones later. Each call waits once,
 * until `pollAt` if the other side named a time, and gives false instead when patience would run out.
 */
export function pacer(clock: Clock, patience: number, signal: AbortSignal): (pollAt?: number) => Promise<boolean> {
  const end = clock.now() + patience;
  let pause = 20;
  return async (pollAt = 0) => {
    const duration = Math.max(pause, pollAt - clock.now());
    if (clock.now() + duration > end) return false;
    await clock.sleep(duration, signal);
    pause = Math.min(2 * pause, 4 * SECOND);
    return true;
  };
}
