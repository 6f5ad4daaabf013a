import type { z } from 'zod';
import type { Revocation } from '../assurance-records.ts';
import { errorsIn } from '../policy/rehearsal.ts';
import { LONGEST_WAIT } from '../policy/revocation.ts';
import { heldUntil } from '../policy/rollback.ts';
import { servedBy } from '../policy/serving.ts';
import { explain } from '../reasons.ts';
import type { Target } from '../records.ts';
import { timestamp } from '../time.ts';
import type { AssuranceReply, RevocationReply } from './assurance-schemas.ts';

export type RevocationView = z.infer<typeof RevocationReply>;

export function assuranceView(target: Target): z.infer<typeof AssuranceReply> {
  const { check, checking, rollback, revocation } = target;
  const served = servedBy(target)?.result;
  return {
    check: check
      ? {
          at: timestamp(check.at),
          ok: errorsIn(check).length === 0,
          findings: check.findings.map((finding) => ({ severity: finding.severity, ...explain(finding) })),
        }
      : null,
    checkRequestedAt: timestamp(checking),
    served: served
      ? { at: timestamp(served.at), ok: served.ok, serial: served.serial ?? null, message: served.message ?? null }
      : null,
    rollback: rollback
      ? {
          at: timestamp(rollback.at),
          by: rollback.by,
          state: rollback.state,
          message: rollback.message ?? null,
          heldUntil: timestamp(heldUntil(target)),
        }
      : null,
    revocation: revocation
      ? { fingerprint: revocation.fingerprint, role: revocation.role, replaced: revocation.settled ?? false }
      : null,
  };
}

export function revocationView(revocation: Revocation): RevocationView {
  const { leaf, reason, at, by, force, exclude, waitingFor, others, trouble, revokedAt, timers } = revocation;
  const isOver = revokedAt === undefined && timers.revoke === undefined;
  return {
    fingerprint: leaf.fingerprint,
    serial: leaf.serial,
    names: leaf.names,
    reason,
    requestedAt: timestamp(at),
    requestedBy: by,
    exclude,
    state: revokedAt ? 'revoked' : isOver ? 'expired' : trouble ? 'failing' : 'replacing',
    revokeBy: timestamp(force ? at : at + LONGEST_WAIT),
    revokedAt: timestamp(revokedAt),
    waitingFor: waitingFor ?? null,
    otherHolders: others ? { count: others.count, names: others.names } : null,
    error: trouble ? explain(trouble) : null,
  };
}
