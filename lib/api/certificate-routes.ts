import { z } from 'zod';
import { Duration, HostOrWildcard, Name, Namespace, SecretName } from '../fields.ts';
import { keys } from '../keys.ts';
import { covers, isWithin, normalizeNames } from '../policy/names.ts';
import { isExpiring, isOverdue } from '../policy/status.ts';
import { STATUSES } from '../records.ts';
import { parseDuration } from '../time.ts';
import {
  getCertificate,
  type Judged,
  listCertificates,
  type Position,
  renewCertificate,
} from '../workflows/certificates.ts';
import { certificateView, historyView, namesOf } from './certificate-views.ts';
import { paging, route } from './route.ts';

const path = '/v1/clusters/{cluster}/certificates/{namespace}/{secret}';
const params = z.object({ cluster: Name, namespace: Namespace, secret: SecretName });

const Cursor = z
  .string()
  .transform((text) => Buffer.from(text, 'base64url').toString())
  .refine((text) => /^[\w.-]{1,63}:[\w./-]{0,317}$/.test(text), 'Must be the cursor of an earlier page.')
  .transform((text): Position => {
    const [cluster = '', after] = text.split(':');
    return { cluster, after: after || undefined };
  });

const Filters = z.strictObject({
  limit: paging.limit,
  cursor: Cursor.optional(),
  cluster: Name.optional(),
  namespace: Namespace.optional(),
  status: z.enum(STATUSES).optional(),
  attention: z.enum(['overdue', 'near-expiry']).optional(),
  managed: z.stringbool().optional(),
  domain: HostOrWildcard.optional(),
  expiresWithin: Duration.transform(parseDuration).optional(),
});

/** The tests behind the alarms, so that the list is exactly an alarm's culprits. */
const ATTENTION = { overdue: isOverdue, 'near-expiry': isExpiring };

function passes(
  judged: Judged,
  { status, attention, managed, domain, expiresWithin }: z.infer<typeof Filters>,
): boolean {
  const notAfter = judged.target.seen?.leaf?.notAfter ?? Infinity;
  return (
    (status === undefined || judged.status === status) &&
    (attention === undefined || ATTENTION[attention](judged.target, judged.decision, judged.now)) &&
    (managed === undefined || managed === (judged.decision.action !== 'leave')) &&
    (expiresWithin === undefined || notAfter <= judged.now + expiresWithin) &&
    (domain === undefined ||
      covers(namesOf(judged), [domain]) ||
      normalizeNames(namesOf(judged)).names.some((name) => isWithin(name, domain)))
  );
}

export const certificateRoutes = [
  route({
    method: 'GET',
    path: '/v1/certificates',
    query: Filters,
    async handle(services, { query }) {
      const matches = (judged: Judged): boolean => passes(judged, query);
      const { found, next } = await listCertificates(services, { ...query, from: query.cursor, matches });
      const cursor = next && Buffer.from(`${next.cluster}:${next.after ?? ''}`).toString('base64url');
      return { status: 200, body: { items: found.map(certificateView), cursor } };
    },
  }),
  route({
    method: 'GET',
    path,
    params,
    async handle(services, { params: { cluster, ...name } }) {
      return { status: 200, body: certificateView(await getCertificate(services, cluster, name)) };
    },
  }),
  route({
    method: 'GET',
    path: `${path}/history`,
    params,
    query: z.strictObject(paging),
    async handle(services, { params: { cluster, ...name }, query: { cursor, limit } }) {
      const { context } = await getCertificate(services, cluster, name);
      const row = await services.store.get(keys.history(keys.target(context.cluster.id, name)));
      const entries = row?.value.entries.filter(({ startedAt }) => !cursor || startedAt < Number(cursor)) ?? [];
      const next = entries.length > limit ? String(entries[limit - 1]?.startedAt) : undefined;
      return { status: 200, body: { items: entries.slice(0, limit).map(historyView), cursor: next } };
    },
  }),
  route({
    method: 'POST',
    path: `${path}/renew`,
    params,
    async handle(services, { params: { cluster, ...name } }, caller) {
      return { status: 202, body: certificateView(await renewCertificate(services, cluster, name, caller)) };
    },
  }),
];
