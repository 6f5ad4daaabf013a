import { vi } from 'vitest';
import { ZONE } from '../bed/knot.ts';
import { mirror, txtSet, valuesOf } from '../support/route53.ts';
import { MEMBER_ROLE, startStrictRoute53 } from '../support/strict-route53.ts';
import { describeProvider } from './provider-suite.ts';

describeProvider('Route 53 on a strict stand-in', async (knot) => {
  const host = await startStrictRoute53((name, values) => mirror(knot, name, values));
  vi.stubEnv('AWS_ENDPOINT_URL', host.url);
  host.addZone(ZONE, { isPrivate: true });
  const zone = host.addZone(ZONE);
  return {
    solver: { type: 'route53', zones: [ZONE], roleArn: MEMBER_ROLE },
    refused: { roleArn: `${MEMBER_ROLE}-other` },
    plant: async (name, value) => zone.sets.push(txtSet(name, [value])),
    values: async (name) => valuesOf(zone.txt(name)),
    stop: host.stop,
  };
});
