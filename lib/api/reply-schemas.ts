// The shapes of replies. The views are typed from them, and the OpenAPI document is generated from them.
import { z } from 'zod';
import { DEFECTS } from '../pki/contents.ts';
import { ALARMS, STATUSES } from '../records.ts';
import { AssuranceReply } from './assurance-schemas.ts';
import { Count, ExplanationReply, Text, Time } from './reply-fields.ts';

const countsOf = <const K extends string>(names: readonly K[]): z.ZodObject<Record<K, typeof Count>> =>
  z.object(Object.fromEntries(names.map((name) => [name, Count])) as Record<K, typeof Count>);

export function listOf<T extends z.ZodType>(item: T): z.ZodType<{ items: z.output<T>[]; cursor?: string }> {
  return z.object({ items: z.array(item), cursor: z.string().optional() });
}

export const ProblemReply = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: z.string(),
    detail: z.string(),
    reason: z.string().optional(),
    fix: z.string().optional(),
    errors: z.array(z.object({ field: z.string(), message: z.string() })).optional(),
  })
  .meta({ id: 'Problem' });

const RuleReply = z.object({
  index: Count,
  namespaces: z.array(z.string()),
  issuers: z.array(z.string()),
  adopt: z.string(),
});

export const CertificateReply = z
  .object({
    cluster: z.string(),
    namespace: z.string(),
    secret: z.string(),
    names: z.array(z.string()),
    serial: Text,
    fingerprint: Text,
    keyFingerprint: Text,
    keyKind: Text,
    notBefore: Time.nullable(),
    notAfter: Time.nullable(),
    defect: z.enum(DEFECTS).nullable(),
    renewAt: Time.nullable(),
    renewedAt: Time.nullable(),
    requestedAt: Time.nullable(),
    managed: z.boolean(),
    paused: z.boolean(),
    owner: Text,
    issuer: Text,
    rule: RuleReply.nullable(),
    status: z.enum(STATUSES),
    alarms: z.array(z.enum(ALARMS)),
    silencedUntil: Time.nullable(),
    reason: Text,
    message: Text,
    fix: Text,
    attempts: Count,
    nextAttemptAt: Time.nullable(),
    link: Text,
    usedBy: z.array(z.object({ kind: z.string(), namespace: z.string(), name: z.string() })),
    lineage: Text,
    warnings: z.array(z.string()),
    renewalWindow: z.object({ start: Time, end: Time, explanationUrl: Text }).nullable(),
    rival: z.object({ manager: Text, count: Count, at: Time }).nullable(),
    ...AssuranceReply.shape,
  })
  .meta({ id: 'Certificate' });

export const HistoryReply = z
  .object({
    at: Time,
    cause: z.string(),
    caller: Text,
    step: z.string(),
    outcome: z.string(),
    reason: Text,
    message: Text,
    serial: Text,
    issuer: Text,
  })
  .meta({ id: 'Attempt' });

export const ScanReply = z
  .object({
    at: Time,
    complete: z.boolean(),
    listed: Count,
    error: ExplanationReply.nullable(),
    warnings: z.array(z.string()),
  })
  .meta({ id: 'Scan' });

const CountsReply = countsOf(['managed', 'unmanaged', 'expiringWithin7d', ...ALARMS])
  .extend({ silenced: countsOf(ALARMS), byStatus: countsOf(STATUSES), nearestExpiry: Time.nullable() })
  .meta({ id: 'Counts' });

export const FleetReply = z
  .object({
    healthy: z.boolean(),
    paused: z.boolean(),
    ticking: z.boolean(),
    lastTickAt: Time.nullable(),
    lastTickAgeSeconds: z.int().nullable(),
    certificates: CountsReply,
    failingChannels: z.array(z.string()),
    timeline: z.array(z.object({ day: z.iso.date(), expiries: Count, renewals: Count })),
    clusterCount: Count,
    clusters: z.array(
      z.object({
        name: z.string(),
        paused: z.boolean(),
        stale: z.boolean(),
        silencedUntil: Time.nullable(),
        lastScan: ScanReply.nullable(),
        certificates: CountsReply,
      }),
    ),
  })
  .meta({ id: 'Fleet' });

export const SilenceReply = z
  .object({ id: z.string(), selector: z.string(), until: Time, comment: Text, changedAt: Time, changedBy: z.string() })
  .meta({ id: 'Silence' });

export const BrakeReply = z.object({ paused: z.boolean() });

const SettingsReply = z.looseObject({
  name: z.string(),
  revision: z.int(),
  changedAt: Time,
  changedBy: z.string(),
});

export const IssuerReply = SettingsReply.extend({ accountUrl: z.string() }).meta({
  id: 'Issuer',
  description: 'Also the settings that were stored, with `{ fingerprint, expiresAt }` in place of each credential.',
});

export const ClusterReply = SettingsReply.extend({
  paused: z.boolean(),
  stale: z.boolean(),
  lastScan: ScanReply.nullable(),
}).meta({
  id: 'Cluster',
  description: 'Also the settings that were stored, with `{ fingerprint, expiresAt }` in place of the credential.',
});

export const ChannelReply = SettingsReply.extend({
  lastDelivery: z.object({ at: Time, ok: z.boolean(), error: Text }).nullable(),
}).meta({
  id: 'Channel',
  description: 'Also the settings that were stored, with `{ fingerprint, expiresAt }` in place of the credential.',
});

const Previewed = z.array(
  z.object({
    namespace: z.string(),
    secret: z.string(),
    names: z.array(z.string()),
    notAfter: Time.nullable(),
    warnings: z.array(z.string()),
    reason: z.string(),
    renewAt: Time.optional(),
    message: z.string().optional(),
    fix: z.string().optional(),
  }),
);

export const PreviewReply = z
  .object({
    complete: z.boolean(),
    error: ExplanationReply.nullable(),
    counts: countsOf(['renew', 'adopt', 'leave']),
    renew: Previewed,
    adopt: Previewed,
    leave: Previewed,
  })
  .meta({ id: 'DryRun' });
