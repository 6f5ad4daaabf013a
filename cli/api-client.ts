import { urlFault } from '../lib/api/fields.ts';
import { messageOf } from '../lib/failure.ts';
import { parseJson } from '../lib/http.ts';
import { SECOND } from '../lib/time.ts';

/** The API has answered, and said no. */
export class Problem extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export async function callApi<T>(method: string, path: string, body?: unknown): Promise<{ status: number; body: T }> {
  const base = (process.env.CERTFLEET_URL || 'http://127.0.0.1:8080').replace(/\/+$/, '');
  const fault = urlFault(base);
  if (fault) throw new Error(`CERTFLEET_URL: ${fault}`);
  const token = process.env.CERTFLEET_TOKEN?.trim() ?? '';
  if (!/^[ -~]+$/.test(token)) {
    throw new Error('Set CERTFLEET_TOKEN. `certfleet serve` keeps its token in its data folder.');
  }

  const response = await fetch(base + path, {
    method,
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify(body),
    redirect: 'error',
    signal: AbortSignal.timeout(35 * SECOND),
  }).catch((error: Error) => {
    throw new Error(`Could not reach ${base}: ${messageOf(error.cause ?? error)}. Is CERTFLEET_URL right?`);
  });
  const { status } = response;
  const reply = parseJson(await response.text()) as { code?: string; detail?: string; fix?: string } | undefined;
  if (response.ok && reply) return { status, body: reply as T };
  if (!reply?.code) throw new Error(`${base} answered ${status}, but not as certfleet would.`);
  throw new Problem(status, [reply.detail, reply.fix && `Fix: ${reply.fix}`].filter(Boolean).join('\n'));
}

export function certificatePath(reference: string): string {
  const parts = reference.split('/');
  if (parts.length !== 3 || parts.some((part) => /^\.*$/.test(part))) {
    throw new Error(`Name a certificate as CLUSTER/NAMESPACE/SECRET, not "${reference}".`);
  }
  const [cluster, namespace, secret] = parts.map(encodeURIComponent);
  return `/v1/clusters/${cluster}/certificates/${namespace}/${secret}`;
}
