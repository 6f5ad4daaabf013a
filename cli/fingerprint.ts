import { createHash } from 'node:crypto';

/** As the API shows it. */
export function fingerprintOf(credential: string): string {
  return `sha256:${createHash('sha256').update(credential).digest('hex').slice(0, 32)}`;
}
