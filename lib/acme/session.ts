// acme-client signs requests; everything about sending them is replaced here. Left alone, it would sleep through a
// Retry-After of any length, lose the type of each problem, and fetch a nonce before every request.
// `http` and `api` are not public, which is why the package is pinned to an exact version.
import { Agent as PlainAgent } from 'node:http';
import { Agent as SecureAgent } from 'node:https';
import acme, { type Client } from 'acme-client';
import { z } from 'zod';
import { Failure, messageOf } from '../failure.ts';
import { exchange, type HttpReply, KEEP_ALIVE, parseJson } from '../http.ts';
import type { AccountSettings } from '../ports.ts';
import { directoryUrl as resolveDirectory } from '../settings.ts';
import { HOUR, MINUTE, SECOND } from '../time.ts';
import { problemType, refusalOf } from './problems.ts';

export type AcmeReply = HttpReply & { data: unknown };

interface Internals {
  http: {
    request(url: string, method: string, options?: { data?: unknown }): Promise<AcmeReply>;
    getNonce(): Promise<string>;
    getDirectory(): Promise<Directory>;
    getJwk(): unknown;
    maxBadNonceRetries: number;
  };
  api: {
    apiRequest(url: string, payload: object | null): Promise<AcmeReply>;
    apiResourceRequest(
      resource: 'newOrder' | 'revokeCert',
      payload: object,
      statuses?: number[],
      options?: { includeJwsKid: boolean },
    ): Promise<AcmeReply>;
    createAccount(payload: object): Promise<AcmeReply>;
    updateAccount(payload: object): Promise<AcmeReply>;
  };
}

/** A client whose requests all stop at one signal. */
export type Session = Client & Internals & { lastStatus?: number; lastProblem?: string };

const Directory = z.looseObject({
  newNonce: z.url(),
  newAccount: z.url(),
  newOrder: z.url(),
  renewalInfo: z.url().optional().catch(undefined),
  meta: z
    .object({
      profiles: z.record(z.string(), z.unknown()).optional(),
      caaIdentities: z.array(z.string().max(253)).max(50).optional().catch(undefined),
    })
    .optional()
    .catch(undefined),
});
type Directory = z.infer<typeof Directory>;
const NONCE_RETRIES = 20;

/** Sessions are cheap. They share the account's connections, directory and nonces. */
export function createSessions(account: AccountSettings): (signal: AbortSignal) => Session {
  const directoryUrl = resolveDirectory(account.directory);
  const { host, protocol } = new URL(directoryUrl);
  const agent =
    protocol === 'https:' ? new SecureAgent({ ...KEEP_ALIVE, ca: account.caBundle }) : new PlainAgent(KEEP_ALIVE);
  let nonces: { value: string; until: number }[] = [];
  let directory: { value: Directory; until: number } | undefined;
  let jwk: unknown;

  async function send(url: string, method: string, data: unknown, signal: AbortSignal): Promise<AcmeReply> {
    const headers = { 'content-type': 'application/jose+json' };
    const request = {
      url,
      method,
      headers,
      body: JSON.stringify(data),
      agent,
      timeout: 30 * SECOND,
      largestReply: 2 ** 20,
    };
    const reply = await exchange(request, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      throw new Failure('CaUnavailable', `Could not reach the CA at ${host}: ${messageOf(error)}`);
    });
    return { ...reply, data: parseJson(reply.text) ?? reply.text };
  }

  return (signal) => {
    const session = new acme.Client({
      directoryUrl,
      accountKey: account.accountKey,
      accountUrl: account.accountUrl,
      externalAccountBinding: account.eab && { kid: account.eab.keyId, hmacKey: account.eab.hmacKey },
    }) as Session;
    const { http } = session;
    let refusedNonces = 0;

    http.maxBadNonceRetries = Infinity;
    http.request = async (url, method, options) => {
      const reply = await send(url, method.toUpperCase(), options?.data, signal);
      session.lastStatus = reply.status;
      session.lastProblem = reply.status >= 400 ? problemType(reply.data) : undefined;
      // The library retries this one itself, with the nonce in the reply.
      if (session.lastProblem === 'badNonce' && refusedNonces++ < NONCE_RETRIES) {
        return reply;
      }
      const nonce = reply.headers['replay-nonce'];
      if (method === 'post' && typeof nonce === 'string') nonces.push({ value: nonce, until: Date.now() + 5 * MINUTE });
      if (reply.status >= 300) throw refusalOf(reply, reply.data);
      return reply;
    };

    const fetchNonce = http.getNonce.bind(http);
    http.getNonce = async () => {
      nonces = nonces.filter(({ until }) => until > Date.now());
      return nonces.pop()?.value ?? fetchNonce();
    };

    http.getDirectory = async () => {
      if (directory && directory.until > Date.now()) return directory.value;
      const value = Directory.safeParse((await http.request(directoryUrl, 'get')).data).data;
      if (!value) throw new Failure('CaUnavailable', `${directoryUrl} is not an ACME directory.`);
      directory = { value, until: Date.now() + HOUR };
      return value;
    };

    jwk ??= http.getJwk();
    http.getJwk = () => jwk;
    return session;
  };
}
