// What operators configure. `C` is the form of a credential: sealed when stored, a string when about to be used.

export interface Credential {
  sealed: string;
  fingerprint: string;
  expiresAt?: number;
}

export interface Endpoint {
  server: string;
  caBundle?: string;
  tlsServerName?: string;
  proxyUrl?: string;
}

export interface EksConnection {
  type: 'eks';
  name: string;
  region: string;
  roleArn?: string;
}

export type Connection<C = Credential> = DirectConnection<C> | EksConnection;

export type DirectConnection<C = Credential> = Endpoint &
  ({ type: 'token'; token: C } | { type: 'certificate'; certificate: string; key: C });

export interface Rule {
  namespaces: string[];
  domains: string[];
  names: string[];
  wildcards: boolean;
  issuers: string[];
  adopt: 'annotated' | 'public' | 'all';
  share?: string | false;
  maxNewPerWeek?: number;
}

export interface ClusterSettings<C = Credential> {
  connection: Connection<C>;
  namespaces?: string[];
  scanInterval: string;
  rules: Rule[];
}

export interface Rfc2136Solver<C = Credential> {
  type: 'rfc2136';
  name: string;
  zones: string[];
  server: string;
  keyName: string;
  keyAlgorithm: 'hmac-sha256' | 'hmac-sha384' | 'hmac-sha512';
  keySecret: C;
}

export type Solver<C = Credential> = Rfc2136Solver<C>;

export type Limits = Partial<
  Record<
    'ordersPerAccount' | 'certificatesPerDomain' | 'certificatesPerNameSet' | 'failedValidationsPerName',
    { count: number; per: string }
  >
>;

export interface IssuerSettings<C = Credential> {
  directory: string;
  agreeTos: true;
  email?: string;
  caBundle?: string;
  eab?: { keyId: string; hmacKey: C };
  accountKey: C;
  profile?: string;
  preferredChain?: string;
  clusters?: string[];
  nameservers?: string[];
  limits?: Limits;
  solvers: Solver<C>[];
}

export function credentialOf<C>(connection: DirectConnection<C>): C {
  return connection.type === 'token' ? connection.token : connection.key;
}

export function withCredential<C>(connection: DirectConnection<unknown>, credential: C): DirectConnection<C> {
  return connection.type === 'token' ? { ...connection, token: credential } : { ...connection, key: credential };
}

export const KNOWN_DIRECTORIES: Record<string, string> = {
  letsencrypt: 'https://acme-v02.api.letsencrypt.org/directory',
  'letsencrypt-staging': 'https://acme-staging-v02.api.letsencrypt.org/directory',
  zerossl: 'https://acme.zerossl.com/v2/DV90',
  google: 'https://dv.acme-v02.api.pki.goog/directory',
};

export function directoryUrl(directory: string): string {
  return KNOWN_DIRECTORIES[directory] ?? directory;
}
