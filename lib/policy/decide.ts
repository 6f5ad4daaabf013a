import { isKeyKind, KEY_KINDS } from '../pki/private-keys.ts';
import type { LeaveReason } from '../reasons.ts';
import type { Cause, Cluster, Issuer, Sighting, Target, Wanted } from '../records.ts';
import type { Rule } from '../settings.ts';
import { adviceOn } from './advice.ts';
import { MOST_NAMES, normalizeNames, sameNames } from './names.ts';
import { grants, mayUse, rulesFor } from './rules.ts';
import { CLOCK_SKEW, renewalTime } from './timing.ts';

/** All that a decision needs to know beyond the Secret itself. */
export interface Context {
  installation: string;
  cluster: Cluster;
  issuers: Map<string, Issuer>;
  /** The fleet's brake or the cluster's. */
  paused: boolean;
  certManagerInstalled: boolean;
}

export interface Leave {
  action: 'leave';
  reason: LeaveReason;
  message: string;
}

export interface Renew {
  action: 'renew';
  wanted: Wanted;
  renewAt: number;
  cause: Cause;
}

export type Decision = Leave | Renew | { action: 'wait'; wanted: Wanted; renewAt: number };

/** Scan, renewal, status and dry run all ask this one function, so they cannot disagree. */
export function decide(target: Target, context: Context, now: number): Decision {
  const { seen, request, namespace } = target;
  if (context.cluster.settings.namespaces?.includes(namespace) === false) {
    return leave('NamespaceNotScanned', `The cluster is not scanned in namespace ${namespace}.`);
  }
  if (!seen) return leave('SecretUnreadable', target.unreadable?.message ?? 'The Secret has not been read.');
  const wanted = refusal(seen, context) ?? want(seen, namespace, context);
  if ('action' in wanted) return wanted;

  // Each time here is a stored one, never `now`, so that judging an unchanged Secret again changes nothing.
  const renew = (cause: Cause, renewAt: number): Renew => ({ action: 'renew', wanted, cause, renewAt });
  const { leaf } = seen;
  if (request) return renew('Requested', request.at);
  if (!leaf || seen.defect || leaf.notBefore > now + CLOCK_SKEW) return renew('NoUsablePair', seen.at);
  if (target.replaced?.includes(leaf.fingerprint)) return renew('Reverted', seen.at);
  if (!sameNames(leaf.names, wanted.names)) return renew('NamesChanged', seen.at);
  if (seen.annotations.key && leaf.keyKind !== wanted.keyKind) return renew('KeyKindChanged', seen.at);
  const renewAt = Math.min(renewalTime(leaf, adviceOn(target)?.window), leaf.notAfter);
  if (now >= renewAt) return renew(now >= leaf.notAfter ? 'Expired' : 'RenewalDue', renewAt);
  return { action: 'wait', wanted, renewAt };
}

/** Who else has the Secret, if anyone. */
export function ownerIn(seen: Sighting, context: Context): Sighting['owner'] {
  const { installation = context.installation } = seen.annotations;
  return installation === context.installation ? seen.owner : { name: `certfleet/${installation}`, renews: true };
}

/** Reasons that no rule can overrule. */
function refusal(seen: Sighting, context: Context): Leave | undefined {
  const { renew } = seen.annotations;
  const owner = ownerIn(seen, context);
  if (renew === 'false') return leave('OptedOut', 'The Secret is annotated certfleet/renew=false.');
  if (owner?.renews) return leave('OwnedElsewhere', `The Secret belongs to ${owner.name}.`);
  if (renew !== undefined && renew !== 'true') return badAnnotation('renew', renew, ['true', 'false']);
  return undefined;
}

function want(seen: Sighting, namespace: string, context: Context): Wanted | Leave {
  const { annotations, leaf } = seen;
  const optedIn = annotations.renew === 'true' || (annotations.tlsAcme === 'true' && !context.certManagerInstalled);
  const rules = rulesFor(context.cluster.settings.rules, namespace);
  if (!optedIn && !rules.some((rule) => adopts(rule, seen))) return notAdopted(seen);
  if (seen.defect === 'TooLarge') return leave('SecretTooLarge', 'tls.crt and tls.key hold over 128 KiB together.');

  const names = namesAsked(seen);
  if (!Array.isArray(names)) return names;
  const rule = rules.find((candidate) => names.every((name) => grants(candidate, name)));
  if (!rule) return notGranted(rules, names, namespace);
  if (!optedIn && !adopts(rule, seen)) return notAdopted(seen);
  if (seen.immutable) return leave('SecretImmutable', 'The Secret is immutable.');

  const keyKind = annotations.key ?? leaf?.keyKind ?? 'ecdsa-p256';
  if (!isKeyKind(keyKind)) return badAnnotation('key', keyKind, KEY_KINDS);
  const { issuer } = annotations;
  if (issuer !== undefined && !rule.issuers.includes(issuer)) return badAnnotation('issuer', issuer, rule.issuers);
  const asked = issuer === undefined ? rule.issuers : [issuer];
  const [first, ...others] = asked.filter((name) => mayUse(context.issuers.get(name), context.cluster.name));
  if (!first) return leave('NoIssuer', `This cluster may use none of: ${asked.join(', ')}.`);
  return { names, keyKind, issuers: [first, ...others], maxNewPerWeek: rule.maxNewPerWeek };
}

function adopts({ adopt }: Rule, { owner, leaf, annotations }: Sighting): boolean {
  // A Secret that we wrote stays adopted, even if the rule's issuer is not a public one.
  const isPublic = leaf?.publiclyTrusted === true || annotations.installation !== undefined;
  return !owner && (adopt === 'all' || (adopt === 'public' && isPublic));
}

function namesAsked({ annotations, leaf }: Sighting): string[] | Leave {
  const listed = annotations.names?.split(',').filter((name) => name.trim() !== '');
  if (!listed && leaf?.specialUse) return leave('NotReplaceable', `The certificate ${leaf.specialUse}.`);
  const asked = listed ?? leaf?.names ?? [];
  if (asked.length > MOST_NAMES) return leave('InvalidName', `There are more than ${MOST_NAMES} names.`);
  const { names, invalid } = normalizeNames(asked);
  if (invalid[0] !== undefined) return leave('InvalidName', `${quote(invalid[0].trim())} is not a valid host name.`);
  return names.length > 0 ? names : leave('NoNames', 'The Secret does not say which names it is for.');
}

function notGranted(rules: Rule[], names: string[], namespace: string): Leave {
  const denied = names.find((name) => !rules.some((rule) => grants(rule, name)));
  const what = denied ?? 'all of these names together';
  return leave('NotGranted', `No rule grants ${what} to namespace ${namespace}.`);
}

function notAdopted({ owner }: Sighting): Leave {
  const deployed = owner ? ` It is deployed by ${owner.name}, so no rule adopts it unasked.` : '';
  return leave('NotOptedIn', `The Secret has not opted in.${deployed}`);
}

function badAnnotation(name: string, value: string, allowed: readonly string[]): Leave {
  return leave('InvalidAnnotation', `certfleet/${name} is ${quote(value)}, but must be one of: ${allowed.join(', ')}.`);
}

function quote(text: string): string {
  return JSON.stringify(text.slice(0, 256));
}

function leave(reason: LeaveReason, message: string): Leave {
  return { action: 'leave', reason, message };
}
