import { expiringBy } from '../policy/status.ts';
import type { Summary } from '../records.ts';
import { DAY, SECOND, timestamp } from '../time.ts';
import type { ClusterHealth, FleetHealth } from '../workflows/health.ts';
import { type ScanView, scanView } from './settings-views.ts';

/** Expiry is counted for managed certificates alone, so that old junk in a cluster cannot spoil its health. */
interface Counts {
  managed: number;
  unmanaged: number;
  failing: number;
  overdue: number;
  nearExpiry: number;
  expired: number;
  expiringWithin7d: number;
}

export interface FleetView {
  healthy: boolean;
  paused: boolean;
  ticking: boolean;
  lastTickAt: string | null;
  lastTickAgeSeconds: number | null;
  certificates: Counts;
  clusters: { name: string; paused: boolean; stale: boolean; lastScan: ScanView | null; certificates: Counts }[];
}

export function fleetView({ paused, ticking, tickedAt, clusters, now }: FleetHealth): FleetView {
  const certificates = count(clusters, now);
  const scanning = clusters.every(({ stale }) => !stale);
  return {
    healthy: ticking && scanning && certificates.failing + certificates.overdue + certificates.expired === 0,
    paused,
    ticking,
    lastTickAt: timestamp(tickedAt),
    lastTickAgeSeconds: tickedAt === undefined ? null : Math.round((now - tickedAt) / SECOND),
    certificates,
    clusters: clusters.map((health) => ({
      name: health.cluster.name,
      paused: health.cluster.paused,
      stale: health.stale,
      lastScan: scanView(health),
      certificates: count([health], now),
    })),
  };
}

function count(clusters: ClusterHealth[], now: number): Counts {
  const summaries = clusters.flatMap(({ scan }) => scan?.summary ?? []);
  const total = (of: (summary: Summary) => number): number => summaries.reduce((sum, summary) => sum + of(summary), 0);
  return {
    managed: total(({ managed }) => managed),
    unmanaged: total(({ unmanaged }) => unmanaged),
    failing: total(({ failing }) => failing),
    overdue: total(({ overdue }) => overdue),
    nearExpiry: total(({ nearExpiry }) => nearExpiry),
    // Dates keep this true while no scan runs.
    expired: total((summary) => Math.max(summary.expired, expiringBy(summary, now))),
    expiringWithin7d: total((summary) => expiringBy(summary, now + 7 * DAY)),
  };
}
