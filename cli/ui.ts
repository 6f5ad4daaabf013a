import { callApi, sendToApi } from './api-client.ts';
import { portOf } from './port.ts';
import { startDashboard } from './ui-server.ts';

export async function ui(options: { port: string; output: 'text' | 'json' }): Promise<void> {
  const port = portOf('--port', options.port);
  // A wrong address or credential is easier to mend here than from a browser.
  await callApi('GET', '/v1/status');
  const dashboard = await startDashboard(port, '--port', sendToApi);
  const stopped = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));

  console.log(options.output === 'json' ? JSON.stringify({ url: dashboard.link }) : dashboard.link);
  if (options.output === 'text') {
    console.error(
      'Open that link, and keep it to yourself: it acts with your credentials. Ctrl-C stops the dashboard.',
    );
  }
  await stopped;
  await dashboard.stop();
}
