import type { Issuer } from '../records.ts';
import type { ClusterSettings, Rule } from '../settings.ts';
import { isWildcard, isWithin } from './names.ts';

/** `*` stands for any run of characters. Matching is left to right, so no pattern can make it slow. */
export function matchesGlob(glob: string, text: string): boolean {
  const [first = '', ...parts] = glob.split('*');
  const last = parts.pop();
  if (last === undefined) return text === glob;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const part of parts) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.slice(position).endsWith(last);
}

export function rulesFor(rules: Rule[], namespace: string): Rule[] {
  return rules.filter((rule) => rule.namespaces.some((glob) => matchesGlob(glob, namespace)));
}

export function grants(rule: Rule, name: string): boolean {
  if (rule.names.includes(name)) return true;
  return (rule.wildcards || !isWildcard(name)) && rule.domains.some((domain) => isWithin(name, domain));
}

export function mayUse(issuer: Issuer | undefined, cluster: string): boolean {
  return issuer !== undefined && (issuer.settings.clusters?.some((glob) => matchesGlob(glob, cluster)) ?? true);
}

/** Leave to do something to Secrets, in one namespace or in all. */
export interface Permission {
  verb: 'get' | 'list' | 'patch';
  namespace?: string;
}

export function permissionsNeeded({ namespaces, rules }: Pick<ClusterSettings, 'namespaces' | 'rules'>): Permission[] {
  const everywhere = [undefined];
  const named = [...new Set(rules.flatMap((rule) => rule.namespaces))];
  const written =
    namespaces?.filter((namespace) => rulesFor(rules, namespace).length > 0) ??
    (named.some((glob) => glob.includes('*')) ? everywhere : named);
  return [
    ...(namespaces ?? everywhere).flatMap((namespace): Permission[] => [
      { verb: 'get', namespace },
      { verb: 'list', namespace },
    ]),
    ...written.map((namespace): Permission => ({ verb: 'patch', namespace })),
  ];
}
