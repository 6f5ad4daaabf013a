import type { Agent, RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf, scrub } from '../lib/failure.ts';
import { urlFault } from '../lib/fields.ts';
import { exchange, parseJson } from '../lib/http.ts';
import { SECOND } from '../lib/time.ts';
import { runPlugin } from './exec-plugin.ts';
import { dataOrFile, type KubeContext } from './kubeconfig.ts';

/** Calls a cluster as the person who runs the command. A GET or DELETE of what is not there gives undefined. */
export type Operator = <T>(
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE',
  path: string,
  body?: unknown,
) => Promise<T | undefined>;

export async function operatorOf(context: KubeContext): Promise<Operator> {
  const { server } = context.endpoint;
  const fault = urlFault(server);
  if (fault) throw new Error(`The server of context ${context.name}: ${fault}`);
  const { agent, headers } = await authenticate(context);
  const credential = headers.Authorization?.replace(/^\w+ /, '');
  const safe = (words: string): string => scrub(credential ? words.replaceAll(credential, '[redacted]') : words);

  return async <T>(method: string, path: string, body?: unknown) => {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const request = {
      method,
      url: server + path,
      headers: { ...headers, accept: 'application/json', 'content-type': type },
      body: JSON.stringify(body),
      agent,
      timeout: 30 * SECOND,
      largestReply: 16 * 2 ** 20,
    };
    const { status, text } = await exchange(request, new AbortController().signal).catch((error: unknown) => {
      throw new Error(`Could not connect to ${server}: ${safe(messageOf(error))}`);
    });
    const reply = parseJson(text) as { apiVersion?: string; reason?: string; message?: string } | undefined;
    if (status < 300 && reply?.apiVersion) return reply as T;
    if (reply?.reason === 'NotFound' && (method === 'GET' || method === 'DELETE')) return undefined;
    if (status === 401) throw new Error(`${server} refused the credential of context ${context.name}. Log in again.`);
    const words = reply?.apiVersion ? safe(String(reply.message)) : 'the reply is not from a Kubernetes API server';
    throw new Error(`${server} answered ${status}: ${words}`);
  };
}

async function authenticate(context: KubeContext): Promise<{ agent: Agent; headers: Record<string, string> }> {
  const { user, userFolder: folder } = context;
  const { server, caBundle, tlsServerName, proxyUrl } = context.endpoint;
  const given = user.exec ? await runPlugin(user.exec, context) : {};
  const token = ((await dataOrFile(undefined, user.tokenFile, folder)) ?? user.token ?? given.token)?.trim();
  const certificate = await dataOrFile(user['client-certificate-data'], user['client-certificate'], folder);
  const key = await dataOrFile(user['client-key-data'], user['client-key'], folder);
  const base64 = (pem: string | undefined): string | undefined => pem && Buffer.from(pem).toString('base64');

  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      server,
      caData: base64(caBundle),
      tlsServerName,
      proxyUrl,
      skipTLSVerify: server.startsWith('http:'),
    },
    {
      name: 'operator',
      token,
      certData: base64(certificate ?? given.clientCertificateData),
      keyData: base64(key ?? given.clientKeyData),
      authProvider: user['auth-provider'],
      impersonateUser: user.as,
    },
  );
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const { username, password = '', 'as-groups': groups } = user;
  const headers = {
    ...(username && { Authorization: `Basic ${base64(`${username}:${password}`)}` }),
    ...(groups.length > 0 && { 'Impersonate-Group': groups }),
    ...(options.headers as object),
  };
  // Node sends a list as one header for each member, which is how Kubernetes wants the groups.
  return { agent: options.agent as Agent, headers: headers as Record<string, string> };
}
