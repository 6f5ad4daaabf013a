import type { Queue } from '../ports.ts';

export interface LocalQueue extends Queue {
  /** Hands out no more messages, and resolves when those in hand are done. */
  close(): Promise<void>;
}

/**
 * Keeps messages in memory and delivers each once. Losing them is safe: their records wake again when the claim lapses.
 * `consume` must not reject.
 */
export function createLocalQueue(
  { batchSize, concurrency }: { batchSize: number; concurrency: number },
  consume: (bodies: string[]) => Promise<void>,
): LocalQueue {
  const waiting = new Set<string>();
  const running = new Set<Promise<void>>();
  let inHand = 0;
  let closed = false;

  function pump(): void {
    while (!closed && waiting.size > 0 && inHand < concurrency) {
      const batch = [...waiting].slice(0, Math.min(batchSize, concurrency - inHand));
      for (const body of batch) waiting.delete(body);
      inHand += batch.length;
      const run = consume(batch).finally(() => {
        inHand -= batch.length;
        running.delete(run);
        pump();
      });
      running.add(run);
    }
  }

  return {
    send(keys) {
      for (const key of keys) waiting.add(JSON.stringify(key));
      setImmediate(pump);
      return Promise.resolve();
    },
    backlog: () => Promise.resolve(waiting.size),
    async close() {
      closed = true;
      await Promise.all(running);
    },
  };
}
