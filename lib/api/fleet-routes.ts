import { brakeFleet } from '../workflows/brake.ts';
import { fleetHealth } from '../workflows/health.ts';
import { fleetView } from './fleet-views.ts';
import { route } from './route.ts';

export const fleetRoutes = [
  route({
    method: 'GET',
    path: '/healthz',
    open: true,
    handle: () => Promise.resolve({ status: 200, body: { ok: true } }),
  }),
  route({
    method: 'GET',
    path: '/v1/status',
    handle: async (services) => ({ status: 200, body: fleetView(await fleetHealth(services)) }),
  }),
  ...['pause', 'resume'].map((verb) =>
    route({
      method: 'POST',
      path: `/v1/${verb}`,
      async handle(services, _, caller) {
        await brakeFleet(services, verb === 'pause', caller);
        return { status: 200, body: { paused: verb === 'pause' } };
      },
    }),
  ),
];
