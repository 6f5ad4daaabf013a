import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { onTestFinished } from 'vitest';

/** A plain HTTP server on loopback that lasts for the test. Gives its port. */
export async function listen(listener: RequestListener, port = 0): Promise<number> {
  const server = createServer(listener);
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await once(server, 'close');
  });
  return server.address().port;
}
