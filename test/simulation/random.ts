import { createHash } from 'node:crypto';

export type Random = ReturnType<typeof createRandom>;

/** The generator is sfc32. Every choice in a run comes from it, so a seed fixes the run. */
export function createRandom(seed: number) {
  const state = createHash('sha256').update(String(seed)).digest();
  let [a = 0, b = 0, c = 0, counter = 0] = [0, 4, 8, 12].map((offset) => state.readInt32BE(offset));
  const next = (): number => {
    const result = (a + b + counter) | 0;
    counter = (counter + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + result) | 0;
    return (result >>> 0) / 2 ** 32;
  };
  const between = (least: number, limit: number): number => Math.floor(least + next() * (limit - least));
  return {
    between,
    chance: (odds: number): boolean => next() < odds,
    pick: <T>(items: readonly T[]): T => items[between(0, items.length)] as T,
    /** Minutes are as likely as hours, and hours as days. */
    span: (least: number, most: number): number => Math.round(least * (most / least) ** next()),
    bytes: (length: number): Buffer => Buffer.from(Array.from({ length }, () => between(0, 256))),
  };
}
