import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export interface AwsCall {
  /** From X-Amz-Target, for the JSON protocols. */
  operation: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** Gives the real SDK clients answers that no stand-in for AWS gives on demand: refusals, throttling, partial failure. */
export async function scriptedAws(answer: (call: AwsCall) => Promise<[number, unknown]> | [number, unknown]) {
  const calls: AwsCall[] = [];
  const server = createServer((request, response) => {
    void text(request).then(async (body) => {
      const { headers, url: path = '' } = request;
      const call = { operation: String(headers['x-amz-target']).replace(/.*\./, ''), path, headers, body };
      calls.push(call);
      const [status, reply] = await answer(call);
      response.writeHead(status).end(typeof reply === 'string' ? reply : JSON.stringify(reply));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { calls, endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
