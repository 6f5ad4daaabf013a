import assert from 'node:assert/strict';
import { ask, type Bench, RULES } from './bench.ts';
import { withBareClient, withIssuance, withServe } from './contestants.ts';
import { figure, held, median, type Result } from './figures.ts';
import { repeat } from './measuring.ts';
import { allSettled } from './renewals.ts';
import { type Batch, checkRenewed, plant, secondsToWrite } from './secrets.ts';

export async function manual(bench: Bench): Promise<Result> {
  const count = bench.sizes.manualRenewals;
  const cluster = await bench.cluster();

  const rounds = await repeat(bench.runs, (run) =>
    withIssuance(bench, async (issuance) => {
      const { pebble } = issuance;
      const batch = await plant(cluster, count);
      const { namespace, secrets } = batch;

      async function oneByOne(renew: (one: Batch) => Promise<unknown>, settle?: () => Promise<void>) {
        const milliseconds = await repeat(count, async (number) => {
          const one = { namespace, secrets: secrets.slice(number - 1, number) };
          await settle?.();
          const before = await checkRenewed(cluster, one, pebble.root);
          const seconds = await secondsToWrite(cluster, one, () => renew(one));
          assert.notDeepEqual(await checkRenewed(cluster, one, pebble.root), before);
          return seconds * 1000;
        });
        return median(milliseconds);
      }

      const serve = await withServe(bench, issuance, `manual-${run}`, async (service) => {
        const settings = { connection: cluster.connection, namespaces: [namespace], rules: RULES };
        await secondsToWrite(cluster, batch, () => ask(service, 'PUT', '/v1/clusters/bench', settings));
        return oneByOne(
          (one) => ask(service, 'POST', `/v1/clusters/bench/certificates/${namespace}/${one.secrets[0]?.name}/renew`),
          () => allSettled(service, count),
        );
      });
      const bare = await withBareClient(bench, issuance, async (renew) => {
        await renew(batch, count);
        return oneByOne((one) => renew(one, 1));
      });
      assert.equal(pebble.issued(), 4 * count);
      bench.progress(`run ${run} is done`);
      return { serve, bare };
    }),
  );

  const [serve, bare] = [rounds.map((round) => round.serve), rounds.map((round) => round.bare)];
  return {
    figures: [
      held(figure('certfleet serve, request to write', serve, 'ms'), 'at most', 3 * median(bare) + 250),
      figure('Bare client', bare, 'ms'),
      figure("Times the bare client's time", median(serve) / median(bare)),
    ],
    notes: [
      `Each run is the median of ${count} renewals, one at a time, by a process that has renewed each Secret once before.`,
      "The target is 3 times the bare client's time, plus 250 ms.",
    ],
  };
}
