import { meterCluster, meterSchedules, STEADY_MINUTES } from './activities.ts';
import type { Bench } from './bench.ts';
import { figure, held, type Result, shown } from './figures.ts';
import { costsOf, PRICES, sumOf } from './usage.ts';

const MONTH_MINUTES = 730 * 60;
const RENEWAL_MINUTES = 60 * 24 * 60;
/** Five pollers for each queue, each waiting 20 s. */
const IDLE_POLLS_A_MINUTE = 5 * 3;

/** A function that has yet to meet a cluster opens its credential. Lambda is taken to start this many for scans in a day. */
const SCAN_CONTAINERS_A_DAY = 5 * 12;

const total = (costs: Record<string, number>) => Object.values(costs).reduce((sum, cost) => sum + cost, 0);

export async function bill(bench: Bench): Promise<Result> {
  const { clusters, perCluster, billedRenewals } = bench.sizes;
  const cluster = await meterCluster(bench);
  const { usage, minutes, metrics, template } = await meterSchedules(bench);

  const renewals = (clusters * perCluster * MONTH_MINUTES) / RENEWAL_MINUTES;
  const stretches = (clusters * MONTH_MINUTES) / STEADY_MINUTES;
  const monthly = {
    'Scans, with their ARI polls': sumOf([cluster.scans, cluster.chores], stretches),
    "Opening clusters' credentials for scans": sumOf([{ keyRequests: clusters * SCAN_CONTAINERS_A_DAY }], 730 / 24),
    'Renewals, and tidying after them': sumOf([cluster.renewal.all, cluster.tidying], renewals),
    Rehearsals: sumOf([cluster.rehearsal.all], renewals),
    tick: sumOf([usage('tick')], MONTH_MINUTES / minutes),
    monitor: sumOf([usage('monitor')], MONTH_MINUTES / minutes),
    notify: sumOf([usage('notify')], MONTH_MINUTES / minutes),
  };
  const count = (type: string) => template.all(`AWS::${type}`).length;
  const [{ PointInTimeRecoverySpecification: backups }] = template.all('AWS::DynamoDB::Table');
  const [bytes, queues] = [cluster.storedBytes * clusters, count('Lambda::EventSourceMapping')];
  const fixed = {
    [`${count('KMS::Key')} key`]: count('KMS::Key') * PRICES.key,
    [`${count('CloudWatch::Alarm')} alarms`]: count('CloudWatch::Alarm') * PRICES.alarm,
    [`${metrics} custom metrics`]: metrics * PRICES.metric,
    [`Idle polling of ${queues} queues`]: queues * IDLE_POLLS_A_MINUTE * MONTH_MINUTES * PRICES.queueRequest,
    [`Storage of ${shown(bytes / 2 ** 20)} MB`]:
      bytes * (PRICES.tableByte + (backups?.PointInTimeRecoveryEnabled ? PRICES.backupByte : 0)),
  };

  const all = sumOf(Object.values(monthly));
  const dollars = total(costsOf(all)) + total(fixed);
  const throttled = dollars + (all.throttledGbSeconds - all.gbSeconds) * PRICES.gbSecond;
  const perScan = sumOf([cluster.scans], 1 / cluster.scans.invocations);
  return {
    figures: [
      held(figure(`A month of ${clusters} clusters of ${perCluster}`, dollars, 'USD'), 'under', 15),
      ...Object.entries(monthly).map(([name, used]) => figure(`  ${name}`, total(costsOf(used)), 'USD')),
      ...Object.entries(fixed).map(([name, cost]) => figure(`  ${name}`, cost, 'USD')),
      figure("The same month, if run times stretch with Lambda's share of a core", throttled, 'USD'),
      figure('DynamoDB calls for each renewal', cluster.renewal.worker.tableCalls),
      figure('  of which writes', cluster.renewal.worker.tableWrites),
      figure(
        '  with the request, the first ARI poll and the tidying',
        cluster.renewal.all.tableCalls + cluster.tidying.tableCalls,
      ),
      figure('DynamoDB calls for each rehearsal', cluster.rehearsal.worker.tableCalls),
      figure("Each scan's read units", perScan.readUnits),
      figure("Each scan's write units", perScan.writeUnits),
      figure("Each scan's time", perScan.seconds * 1000, 'ms'),
      figure('ARI polls for each certificate in 6 hours', cluster.polls / perCluster),
      held(figure('Table writes for queued chores in those hours', cluster.chores.tableWrites), 'exactly', 0),
    ],
    notes: [
      ...Object.entries(monthly).map(([name, used]) => {
        const parts = Object.entries(costsOf(used)).map(([service, cost]) => `${service} ${cost.toFixed(2)}`);
        return `${name}: ${parts.join(', ')}.`;
      }),
      'One run. Prices are those of us-east-1 in 2024, on arm64, with no free tier. A month has 730 hours.',
      'Scans are one real cluster over 6 simulated hours, multiplied. Each Secret has an Ingress, and has been renewed once or twice. Its ARI polls fall due together, so they batch well.',
      `Opening credentials is not counted but assumed: 5 scan functions at a time, each replaced every 2 hours, and each meeting every cluster. If no scan found a client ready it would be ${shown(cluster.scans.invocations * stretches * PRICES.keyRequest)} USD.`,
      `Each certificate has a renewal and a rehearsal in 60 days. Each is the mean of ${billedRenewals}, asked for one at a time through the API. The API's calls are included, and so is the first ARI poll of the new certificate.`,
      `tick, monitor and notify are metered for ${minutes} simulated minutes with ${clusters} stand-in clusters, and no channel.`,
      "Run times are warm, on this machine's cores, with loopback's delays and none of a real CA's or DNS's. DynamoDB is dynalite; SQS, KMS and EventBridge are answered from memory.",
      'Reads count by 4 KB, halved unless consistent; writes by 1 KB, with one more for an index entry and two when it moves. Each SQS request but an idle poll pays the surcharge for fair queues.',
      "Left out: deleting expired aliases and limits, people's use of the API, the CloudWatch dashboard, the key's rotations, data transfer, Route 53 zones and any NAT gateway.",
    ],
  };
}
