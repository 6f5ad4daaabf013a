import type { Services } from '../../lib/ports.ts';
import { tick } from '../../lib/workflows/tick.ts';
import { type Handler, lambda } from './lambda.ts';

export function tickHandler(services: Services): Handler<unknown, void> {
  return lambda(services, 0, async () => {
    await tick(services);
    services.meter({ Ticks: 1 });
  });
}
