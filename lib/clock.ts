import { setTimeout } from 'node:timers/promises';
import type { Clock } from './ports.ts';

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (duration, signal) =>
    setTimeout(duration, undefined, { signal }).catch(() => {
      // Node wraps the reason in an AbortError of its own.
      throw signal.reason;
    }),
};
