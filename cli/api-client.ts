import { messageOf } from '../lib/failure.ts';
import { urlFault } from '../lib/fields.ts';
import { parseJson } from '../lib/http.ts';
import { SECOND } from '../lib/time.ts';

/** The API has answered, and said no. */
export class Problem extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** With a `revision`, the request is refused if the resource has changed since. */
export async function callApi<T>(
  method: string,
  path: string,
  body?: unknown,
  revision?: number,
): Promise<{ status: number; body: T }> {
  const base = (process.env.CERTFLEET_URL || 'http://127.0.0.1:8080').replace(/\/+$/, '');
  const fault = urlFault(base);
  if (fault) throw new Error(`CERTFLEET_URL: ${fault}`);
  const url = new URL(base + path);
  const text = JSON.stringify(body);

  const response = await fetch(url, {
    method,
    headers: {
      ...(await authenticate(method, url, text)),
      'content-type': 'application/json',
      ...(revision !== undefined && { 'if-match': `"${revision}"` }),
    },
    body: text,
    redirect: 'error',
    signal: AbortSignal.timeout(35 * SECOND),
  }).catch((error: Error) => {
    throw new Error(`Could not reach ${base}: ${messageOf(error.cause ?? error)}. Is CERTFLEET_URL right?`);
  });
  const { status } = response;
  const reply = parseJson(await response.text()) as { code?: string; detail?: string; fix?: string } | undefined;
  if (status === 204 || (response.ok && reply)) return { status, body: reply as T };
  if (status === 403 && !reply?.code) {
    throw new Error(`${base} answered 403. Do your AWS credentials have a certfleet policy that allows this?`);
  }
  if (!reply?.code) throw new Error(`${base} answered ${status}, but not as certfleet would.`);
  throw new Problem(status, reply.code, [reply.detail, reply.fix && `Fix: ${reply.fix}`].filter(Boolean).join('\n'));
}

async function authenticate(method: string, url: URL, body: string | undefined): Promise<Record<string, string>> {
  const { CERTFLEET_TOKEN, CERTFLEET_URL, AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  const token = CERTFLEET_TOKEN?.trim();
  if (token && !/^[ -~]+$/.test(token)) throw new Error('CERTFLEET_TOKEN must be printable ASCII.');
  if (token) return { authorization: `Bearer ${token}` };
  const region = /\.execute-api\.([\w-]+)\./.exec(url.hostname)?.[1] ?? AWS_REGION ?? AWS_DEFAULT_REGION;
  if (CERTFLEET_URL && region) return (await import('./aws-signing.ts')).signedHeaders(method, url, body, region);
  throw new Error(
    'Set CERTFLEET_TOKEN, which `certfleet serve` keeps in its data folder. For AWS, set CERTFLEET_URL and AWS_REGION.',
  );
}

export function certificatePath(reference: string): string {
  const parts = reference.split('/');
  if (parts.length !== 3 || parts.some((part) => /^\.*$/.test(part))) {
    throw new Error(`Name a certificate as CLUSTER/NAMESPACE/SECRET, not "${reference}".`);
  }
  const [cluster, namespace, secret] = parts.map(encodeURIComponent);
  return `/v1/clusters/${cluster}/certificates/${namespace}/${secret}`;
}

export async function readAll<T>(path: string, filters: Record<string, string> = {}): Promise<T[]> {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const query = new URLSearchParams({ ...filters, limit: '500', ...(cursor && { cursor }) });
    const { body } = await callApi<{ items: T[]; cursor?: string }>('GET', `${path}?${query.toString()}`);
    items.push(...body.items);
    cursor = body.cursor;
  } while (cursor);
  return items;
}
