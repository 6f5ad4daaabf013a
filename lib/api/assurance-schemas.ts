import { z } from 'zod';
import { REVOCATION_CODES, type RevocationReason } from '../assurance-records.ts';
import { Fingerprint, Selector } from '../fields.ts';
import { Count, ExplanationReply, Text, Time } from './reply-fields.ts';

const Reason = z.enum(Object.keys(REVOCATION_CODES) as RevocationReason[]);

export const RevocationBody = z.strictObject({
  reason: Reason,
  force: z.boolean().default(false),
  exclude: z.array(Selector).max(100).default([]),
  fingerprint: Fingerprint.optional(),
});

/** Part of a certificate. */
export const AssuranceReply = z.object({
  check: z
    .object({
      at: Time,
      ok: z.boolean(),
      findings: z.array(ExplanationReply.extend({ severity: z.enum(['error', 'warning']) })),
    })
    .nullable(),
  checkRequestedAt: Time.nullable(),
  served: z.object({ at: Time, ok: z.boolean().nullable(), serial: Text, message: Text }).nullable(),
  rollback: z
    .object({
      at: Time,
      by: z.string(),
      state: z.enum(['pending', 'done', 'refused']),
      message: Text,
      heldUntil: Time.nullable(),
    })
    .nullable(),
  revocation: z
    .object({ fingerprint: z.string(), role: z.enum(['member', 'holder', 'excluded']), replaced: z.boolean() })
    .nullable(),
});

const Secrets = z.object({ count: Count, names: z.array(z.string()) }).nullable();

export const RevocationReply = z
  .object({
    fingerprint: z.string(),
    serial: z.string(),
    names: z.array(z.string()),
    reason: Reason,
    requestedAt: Time,
    requestedBy: z.string(),
    exclude: z.array(z.string()),
    state: z.enum(['replacing', 'failing', 'revoked', 'expired']),
    revokeBy: Time,
    revokedAt: Time.nullable(),
    waitingFor: Secrets,
    otherHolders: Secrets,
    error: ExplanationReply.nullable(),
  })
  .meta({ id: 'Revocation' });
