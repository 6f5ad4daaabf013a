import { keys } from '../keys.ts';
import { isStale } from '../policy/status.ts';
import type { Services } from '../ports.ts';
import type { Cluster, Scan, Silence } from '../records.ts';
import { allChannels, lastDelivery } from './notify.ts';
import { listAll } from './rows.ts';
import { loadSilences } from './silences.ts';

export interface ClusterHealth {
  cluster: Cluster;
  scan: Scan | undefined;
  stale: boolean;
}

export interface FleetHealth {
  paused: boolean;
  tickedAt: number | undefined;
  ticking: boolean;
  clusters: ClusterHealth[];
  silences: Silence[];
  failingChannels: string[];
  now: number;
}

export async function healthOf(
  { store, clock, tickInterval }: Services,
  clusters: Cluster[],
): Promise<ClusterHealth[]> {
  const rows = await store.getMany(clusters.map(({ id }) => keys.scan(id)));
  const scans = new Map(rows.map(({ key, value }) => [key.group, value]));
  return clusters.map((cluster) => {
    const scan = scans.get(cluster.id);
    return { cluster, scan, stale: isStale(cluster, scan, tickInterval, clock.now()) };
  });
}

/** Reads one summary for each cluster, and no certificates. */
export async function fleetHealth(services: Services): Promise<FleetHealth> {
  const { store, clock, tickInterval } = services;
  const [brake, pulse, rows, silences, channels] = await Promise.all([
    store.get(keys.brake()),
    store.get(keys.pulse()),
    listAll(store, 'cluster'),
    loadSilences(services),
    allChannels(services),
  ]);
  const clusters = await healthOf(
    services,
    rows.map(({ value }) => value),
  );
  const now = clock.now();
  const tickedAt = pulse?.value.tickedAt;
  return {
    paused: brake?.value.paused ?? false,
    tickedAt,
    ticking: now - (tickedAt ?? 0) <= 3 * tickInterval,
    clusters,
    silences,
    failingChannels: channels.filter((state) => lastDelivery(state)?.error).map(({ channel }) => channel.name),
    now,
  };
}
