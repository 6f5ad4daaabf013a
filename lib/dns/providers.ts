import type { DnsProvider } from '../ports.ts';
import type { Solver } from '../settings.ts';
import { createRfc2136 } from './rfc2136.ts';

const PROVIDERS = {
  rfc2136: createRfc2136,
} satisfies Record<Solver['type'], unknown>;

export function createDnsProvider(solver: Solver<string>): DnsProvider {
  return PROVIDERS[solver.type](solver);
}
