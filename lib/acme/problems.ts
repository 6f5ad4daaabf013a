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

/** Goes by status and type alone. The CA's words are shown, and decide nothing. */
export function refusalOf({ status, headers }: HttpReply, body: unknown): Failure {
  const problem = Problem.safeParse(body).data;
  const words = problem?.type ? ` ${describeProblem(problem)}` : '';
  return new Failure(
    codeOf(status, problemType(body)),
    `The CA answered ${status}${words}`,
    retryAfter(headers, Date.now()),
  );
}

function codeOf(status: number, type = ''): FailureCode {
  if (status === 429 || type === 'rateLimited') return 'CaRateLimited';
  if (['accountDoesNotExist', 'externalAccountRequired'].includes(type)) return 'CaAccountRefused';
  // A reply that is not an ACME problem came from something in front of the CA, or from no CA at all.
  return status >= 500 || type === '' || type === 'badNonce' ? 'CaUnavailable' : 'CaRefused';
}
