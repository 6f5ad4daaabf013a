import { randomUUID } from 'node:crypto';
import { generateKey } from './pki/private-keys.ts';
import type { Generator } from './ports.ts';

export const systemGenerator: Generator = { key: generateKey, id: () => randomUUID() };
