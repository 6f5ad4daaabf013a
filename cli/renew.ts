import { setTimeout as sleep } from 'node:timers/promises';
import type { CertificateView } from '../lib/api/certificate-views.ts';
import { parseDuration } from '../lib/time.ts';
import { callApi, certificatePath } from './api-client.ts';
import { type Output, print, relative } from './output.ts';

export async function renew(reference: string, options: Output & { wait?: boolean; timeout: string }): Promise<void> {
  const path = certificatePath(reference);
  const end = Date.now() + parseDuration(options.timeout);
  if (Number.isNaN(end)) throw new Error('--timeout must be a duration such as 30s or 10m.');
  let { body: item } = await callApi<CertificateView>('POST', `${path}/renew`);
  if (!options.wait) {
    const note = item.paused ? ' It will wait until renewals are resumed.' : '';
    return print(options, item, () => `Asked for a renewal of ${reference}.${note}`);
  }

  for (let pause = 50; item.requestedAt; pause = Math.min(2 * pause, 2000)) {
    if (item.paused) throw new Error(`Renewals are paused. The request for ${reference} will wait until they resume.`);
    // An earlier failure has its next attempt brought forward by the request, so a later time means a new one.
    if (item.nextAttemptAt && Date.parse(item.nextAttemptAt) > Date.now()) throw failure(reference, item);
    if (Date.now() > end) {
      throw new Error(`${reference} was not renewed within ${options.timeout}. The request stands.`);
    }
    await sleep(pause);
    item = (await callApi<CertificateView>('GET', path)).body;
  }
  if (!item.managed) throw failure(reference, item);
  print(options, item, () => `Renewed ${reference}: serial ${item.serial}, expires ${relative(item.notAfter)}.`);
}

function failure(reference: string, { reason, message, fix, nextAttemptAt }: CertificateView): Error {
  const next = nextAttemptAt ? `\nThe next attempt is ${relative(nextAttemptAt)}.` : '';
  return new Error(`${reference} was not renewed. ${reason}: ${message}\nFix: ${fix}${next}`);
}
