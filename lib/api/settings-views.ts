import type { z } from 'zod';
import { explain } from '../reasons.ts';
import type { Change, Issuer } from '../records.ts';
import {
  channelCredential,
  type ChannelSettings,
  withChannelCredential,
  type ClusterSettings,
  type Credential,
  credentialField,
  credentialOf,
  type Solver,
  type IssuerSettings,
  withCredential,
} from '../settings.ts';
import { timestamp } from '../time.ts';
import type { ClusterHealth } from '../workflows/health.ts';
import { type ChannelState, lastDelivery } from '../workflows/notify.ts';
import type { ChannelReply, ScanReply } from './reply-schemas.ts';

/** All that is ever shown of a credential. */
interface CredentialView {
  fingerprint: string;
  expiresAt: string | null;
}

interface Stamp {
  name: string;
  revision: number;
  changedAt: string;
  changedBy: string;
}

export type ScanView = z.infer<typeof ScanReply>;
export type IssuerView = Stamp & IssuerSettings<CredentialView> & { accountUrl: string };
export type ChannelView = Stamp & ChannelSettings<CredentialView> & Pick<z.infer<typeof ChannelReply>, 'lastDelivery'>;
export type ClusterView = Stamp &
  ClusterSettings<CredentialView> & { paused: boolean; stale: boolean; lastScan: ScanView | null };

export function issuerView(issuer: Issuer): IssuerView {
  const { settings, accountUrl } = issuer;
  const { eab, accountKey, solvers } = settings;
  return {
    ...stamp(issuer),
    ...settings,
    accountUrl,
    accountKey: conceal(accountKey),
    eab: eab && { ...eab, hmacKey: conceal(eab.hmacKey) },
    solvers: solvers.map(solverView),
  };
}

export function clusterView(health: ClusterHealth): ClusterView {
  const { cluster, stale } = health;
  const { settings, paused } = cluster;
  const stored = settings.connection;
  const connection = stored.type === 'eks' ? stored : withCredential(stored, conceal(credentialOf(stored)));
  return { ...stamp(cluster), ...settings, connection, paused, stale, lastScan: scanView(health) };
}

export function channelView(state: ChannelState): ChannelView {
  const { settings } = state.channel;
  const last = lastDelivery(state);
  return {
    ...stamp(state.channel),
    ...withChannelCredential(settings, conceal(channelCredential(settings))),
    lastDelivery: last ? { at: timestamp(last.at), ok: !last.error, error: last.error ?? null } : null,
  };
}

export function scanView({ scan }: ClusterHealth): ScanView | null {
  if (!scan?.last) return null;
  const { at, complete, listed, error, warnings = [] } = scan.last;
  return { at: timestamp(at), complete, listed, error: error ? explain(error) : null, warnings };
}

function solverView(solver: Solver): Solver<CredentialView> {
  const field = credentialField(solver);
  const shown = field && { [field]: conceal(solver[field] as Credential) };
  return { ...solver, ...shown } as Solver<CredentialView>;
}

function stamp({ name, revision, changedAt, changedBy }: Change & Pick<Stamp, 'name' | 'revision'>): Stamp {
  return { name, revision, changedAt: timestamp(changedAt), changedBy };
}

function conceal({ fingerprint, expiresAt }: Credential): CredentialView {
  return { fingerprint, expiresAt: timestamp(expiresAt) };
}
