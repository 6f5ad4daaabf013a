import { messageOf } from '../lib/failure.ts';
import { openDataFolder } from '../lib/local/data-folder.ts';
import { HOUR, parseDuration, SECOND } from '../lib/time.ts';

export async function serve(options: { port: string; data: string; tick: string }): Promise<void> {
  const port = /^\d+$/.test(options.port) ? Number(options.port) : NaN;
  if (!(port <= 65_535)) throw new Error('--port must be a number from 0 to 65535.');
  const tickInterval = parseDuration(options.tick);
  if (!(tickInterval >= SECOND && tickInterval <= HOUR)) throw new Error('--tick must be a duration from 1s to 1h.');

  const folder = await openDataFolder(options.data);
  const given = process.env.CERTFLEET_TOKEN?.trim();
  const token = given ? { value: given, path: 'CERTFLEET_TOKEN' } : await folder.token();
  // The SDK talks only to this process here, so its advice about AWS's support for Node is beside the point.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  // Loaded here, so that the other commands start without the AWS SDK.
  const { startLocalService } = await import('../functions/wiring/local.ts');
  const service = await startLocalService({ folder, port, token: token.value, tickInterval }).catch(
    (error: unknown) => {
      const taken = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
      throw new Error(taken ? `Port ${port} is in use. Choose another with --port.` : messageOf(error));
    },
  );
  console.error(`certfleet is serving at ${service.url}\nIts token is in ${token.path}`);

  await new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  await service.stop();
}
