import { scrub } from '../failure.ts';
import { type PairBytes, readContents } from '../pki/contents.ts';
import type { SecretName, Sighting, Target } from '../records.ts';
import { DAY, HOUR } from '../time.ts';
import { type Markers, ownerOf } from './owners.ts';

export interface SecretVersion extends SecretName {
  uid: string;
  resourceVersion: string;
}

/** A TLS Secret as read from a cluster. Even its annotations can hold the key, so it is never stored or logged. */
export interface Secret extends SecretVersion, Markers {
  immutable: boolean;
  pair: PairBytes;
  writer?: string;
}

export const INSTALLATION_ANNOTATION = 'certfleet/installation';

/** Takes from a Secret the little that decisions need. */
export function sight(secret: Secret, now: number): Sighting {
  const annotation = (name: string, longest = 256): string | undefined => secret.annotations[name]?.slice(0, longest);
  return {
    at: now,
    uid: secret.uid,
    resourceVersion: secret.resourceVersion,
    annotations: {
      renew: annotation('certfleet/renew'),
      // A list that is cut here is refused for its length or its last name, and never ordered short.
      names: secret.annotations['certfleet/names']?.replace(/^([\s\S]{32000})[\s\S]+/, '$1,…'),
      key: annotation('certfleet/key'),
      issuer: annotation('certfleet/issuer'),
      installation: annotation(INSTALLATION_ANNOTATION),
      tlsAcme: annotation('kubernetes.io/tls-acme'),
    },
    owner: ownerOf(secret),
    immutable: secret.immutable || undefined,
    writer: secret.writer && scrub(secret.writer),
    ...readContents(secret.pair),
  };
}

export function isSameVersion(seen: Sighting | undefined, version: Pick<Sighting, 'uid' | 'resourceVersion'>): boolean {
  return seen?.uid === version.uid && seen.resourceVersion === version.resourceVersion;
}

/** Records a sighting. Seeing the certificate that was on its way completes that delivery, whoever sees it. */
export function observe(target: Target, seen: Sighting): Target {
  if (isSameVersion(target.seen, seen)) return { ...target, unreadable: undefined };
  const { delivering, rival } = target;
  const observed = { ...target, unreadable: undefined, seen };
  if (delivering && holds(seen, delivering.fingerprint)) {
    const { fingerprint, issuer, replaces } = delivering;
    const replaced = new Set(
      [replaces, ...(target.replaced ?? [])].filter((old): old is string => !!old && old !== fingerprint),
    );
    return {
      ...observed,
      delivering: undefined,
      delivered: { fingerprint, issuer, at: seen.at },
      replaced: [...replaced].slice(0, 5),
      rival: rival && { ...rival, open: false },
      request: undefined,
      setback: undefined,
    };
  }
  if (isOvertaken(target, seen)) observed.request = undefined;
  if (!isUndone(target, seen)) return observed;
  const count = rival && seen.at - rival.at < 3 * DAY ? rival.count + 1 : 1;
  return { ...observed, rival: { count, at: seen.at, manager: seen.writer, open: true } };
}

function holds(seen: Sighting | undefined, fingerprint: string): boolean {
  return !seen?.defect && seen?.leaf?.fingerprint === fingerprint;
}

/** Our pair has given way to one that we replaced, or to none. Any other valid pair is simply adopted. */
function isUndone({ seen: before, delivered, replaced = [] }: Target, { leaf, defect }: Sighting): boolean {
  if (!delivered || !holds(before, delivered.fingerprint)) return false;
  return !leaf || defect !== undefined || replaced.includes(leaf.fingerprint);
}

/**
 * Whether an old request has since been answered without this record's knowledge, as after a restore of the table.
 * CAs backdate certificates by up to an hour.
 */
function isOvertaken({ request }: Target, { leaf, defect, at }: Sighting): boolean {
  if (!request || !leaf || defect || leaf.fingerprint === request.replacing) return false;
  return at > request.at + HOUR && leaf.notBefore >= request.at - HOUR;
}
