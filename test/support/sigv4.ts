import { createHash, createHmac } from 'node:crypto';

const hash = (text) => createHash('sha256').update(text).digest('hex');
const encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`);

/** Signature Version 4, worked out from its specification, to check the signer against something other than itself. */
export function signatureOf({ method = 'GET', url, headers, body = '', date, scope, secret }) {
  const query = [...url.searchParams]
    .filter(([name]) => name !== 'X-Amz-Signature')
    .map(([name, value]) => `${encode(name)}=${encode(value)}`);
  const names = Object.keys(headers).sort();
  const lines = names.map((name) => `${name}:${headers[name]}\n`).join('');
  const request = [method, url.pathname, query.sort().join('&'), lines, names.join(';'), hash(body)].join('\n');
  const key = scope
    .split('/')
    .reduce((previous, part) => createHmac('sha256', previous).update(part).digest(), `AWS4${secret}`);
  return createHmac('sha256', key)
    .update(['AWS4-HMAC-SHA256', date, scope, hash(request)].join('\n'))
    .digest('hex');
}
