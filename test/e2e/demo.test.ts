import { expect, it } from 'vitest';
import { start } from '../bed/processes.ts';
import { describeWithServers } from '../support/bed.ts';

describeWithServers('the demonstration', () => {
  it('renews what is due, explains the rest, and stops every server at Ctrl-C', async () => {
    const demo = start(process.execPath, ['--import', 'tsx', 'scripts/demo.ts']);
    const url = await demo.ready(() => /CERTFLEET_URL=(\S+)[^]*Ctrl-C/.exec(demo.output())?.[1]);
    expect(demo.output().match(/^\S+: (renewed|left alone|not due)/gm)).toEqual([
      'prod/shop/api-tls: not due',
      'prod/shop/billing-tls: left alone',
      'prod/shop/stolen-tls: left alone',
      'prod/shop/web-tls: renewed',
      'staging/shop/web-tls: renewed',
    ]);
    expect((await fetch(`${url}/healthz`)).status).toBe(200);

    expect(await demo.stop('SIGINT')).toBe(0);
    await expect(fetch(`${url}/healthz`)).rejects.toThrow('fetch failed');
  });
});
