import { setFlagsFromString } from 'node:v8';

/**
 * Left to itself, V8 lets the heap grow to several times what is live before it collects, and does not see the memory that
 * OpenSSL holds for each certificate until then.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=30');
}
