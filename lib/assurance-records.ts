// What is stored about rehearsing a renewal, verifying it, undoing it and revoking. records.ts has the rest.
import type { Proof } from './issuance-records.ts';
import type { Leaf } from './pki/contents.ts';
import type { Reason } from './reasons.ts';
import type { Announcer, Key, Revisions, SecretName, Trouble, Work } from './records.ts';

export interface Finding {
  /** A warning would not stop the renewal. */
  severity: 'error' | 'warning';
  reason: Reason;
  message: string;
}

/** What the last rehearsal found. */
export interface Check {
  at: number;
  findings: Finding[];
  /** The certificate that the Secret held. */
  fingerprint?: string;
  revisions: Revisions;
  /** It met only an outage, so it raises no alarm unless the next one fails too. */
  provisional?: boolean;
}

/** A rehearsal under way. It has its target's name and a lease of its own, so that it never keeps a renewal waiting. */
export interface Rehearsal extends Work<'run'> {
  requestedAt: number;
  /** Absent if nobody asked for it. */
  by?: string;
  attempts: number;
  proofs: Proof[];
  /** Only the removal of proofs is left. */
  done?: boolean;
}

/** Whether servers present the certificate that was last written. */
export interface Served {
  fingerprint: string;
  nextAt?: number;
  /** `ok` is null if no server could be reached. It is `late` once a mismatch has outlasted the grace period. */
  result?: { at: number; ok: boolean | null; serial?: string; message?: string; late?: boolean };
}

export interface Rollback {
  at: number;
  by: string;
  /** The fingerprints of the certificate that is to go back in, and of the one that it undoes. */
  to: string;
  from?: string;
  state: 'pending' | 'done' | 'refused';
  message?: string;
}

/** The reason codes of RFC 5280 that a subscriber may give. */
export const REVOCATION_CODES = {
  unspecified: 0,
  keyCompromise: 1,
  affiliationChanged: 3,
  superseded: 4,
  cessationOfOperation: 5,
};
export type RevocationReason = keyof typeof REVOCATION_CODES;

/** A target's part in a revocation. */
export interface Involvement {
  fingerprint: string;
  at: number;
  /** Members share the new key and are waited for. Other holders get keys of their own. The excluded get nothing. */
  role: 'member' | 'holder' | 'excluded';
  /** The lineage that it must leave. */
  from?: string;
  /** It was there before the request, and moves with the others that were. */
  together?: boolean;
  settled?: boolean;
}

/** The first few of a list that may be long. */
export interface Sample {
  count: number;
  names: string[];
}

/** From the moment that it exists, the certificate admits no member and is never delivered. */
export interface Revocation extends Announcer<'revoke' | 'expire'> {
  leaf: Leaf;
  /** The Secret through which it was first asked for. */
  subject: SecretName & { cluster: string };
  reason: RevocationReason;
  at: number;
  by: string;
  force: boolean;
  exclude: string[];
  /** Those whose CA may have issued it, the likeliest first. */
  issuers: string[];
  /** The Secrets that were named, and whose lineages' members have yet to be told. */
  pending: { target: Key<'target'>; lineage?: string; at: number }[];
  lineages: string[];
  waitingFor?: Sample;
  /** `reason` is the one under which they were looked for. */
  others?: Sample & { reason: RevocationReason };
  attempts: number;
  trouble?: Trouble;
  revokedAt?: number;
}
