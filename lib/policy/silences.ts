// A silence mutes known trouble in notifications and alarms. It changes nothing that certfleet does, or shows.
import type { SecretName, Silence } from '../records.ts';
import { matchesGlob } from './rules.ts';

/** A Secret, or with no namespace the cluster itself. */
export type Subject = { cluster: string } & Partial<SecretName>;

/** A selector is `CLUSTER[/NAMESPACE[/SECRET]]`, each a glob. It covers the cluster itself only if it covers all in it. */
export function selects(selector: string, { cluster, namespace, secret }: Subject): boolean {
  const globs = selector.split('/');
  return [cluster, namespace, secret].every((name, part) => {
    const glob = globs[part] ?? '*';
    return name === undefined ? glob === '*' : matchesGlob(glob, name);
  });
}

export function silencedUntil(silences: Silence[], subject: Subject, now: number): number | undefined {
  const ends = silences
    .filter(({ selector, until }) => until > now && selects(selector, subject))
    .map(({ until }) => until);
  return ends.length > 0 ? Math.max(...ends) : undefined;
}
