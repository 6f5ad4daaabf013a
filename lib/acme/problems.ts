import { z } from 'zod';
import { Failure } from '../failure.ts';
import { type HttpReply, retryAfter } from '../http.ts';
import type { FailureCode } from '../reasons.ts';

const Detail = z.object({ type: z.string().catch(''), detail: z.string().catch('') });
export const Problem = Detail.extend({ subproblems: z.array(Detail).catch([]) });

const PREFIX = 'urn:ietf:params:acme:error:';

export function problemType(body: unknown): string | undefined {
  return Problem.safeParse(body).data?.type.replace(PREFIX, '');
}

export function describeProblem(problem: z.infer<typeof Problem>): string {
  return [problem, ...problem.subproblems]
    .map(({ type, detail }) => `${type.replace(PREFIX, '')}: ${detail}`)
    .join('; ');
}

/** Let's Encrypt gives every limit the same problem type. Only these words tell what it counts. */
const LIMIT_SCOPES: [RegExp, Failure['scope']][] = [
  [/too many new orders/, 'account'],
  [/exact set of|too many failed authorizations/, 'names'],
  [/too many certificates/, 'domain'],
];

/** The CA's words can widen whom a Retry-After applies to. They never change a time. */
export function refusalOf({ status, headers }: HttpReply, body: unknown): Failure {
  const problem = Problem.safeParse(body).data;
  const message = `The CA answered ${status}${problem?.type ? ` ${describeProblem(problem)}` : ''}`;
  const code = codeOf(status, problemType(body));
  const notBefore = retryAfter(headers, Date.now());
  if (code === 'CaRateLimited' && !notBefore && message.includes('temporarily prevented')) {
    const link = /https:\/\/[\w./?=&%-]{1,3000}/.exec(message)?.[0].replace(/\.$/, '');
    return new Failure('CaPaused', link ? message.replace(link, '[link]') : message, undefined, { link });
  }
  return new Failure(code, message, notBefore, { scope: LIMIT_SCOPES.find(([words]) => words.test(message))?.[1] });
}

function codeOf(status: number, type = ''): FailureCode {
  if (status === 429 || type === 'rateLimited') return 'CaRateLimited';
  if (['accountDoesNotExist', 'externalAccountRequired'].includes(type)) return 'CaAccountRefused';
  // A reply that is not an ACME problem came from something in front of the CA, or from no CA at all.
  return status >= 500 || type === '' || type === 'badNonce' ? 'CaUnavailable' : 'CaRefused';
}
