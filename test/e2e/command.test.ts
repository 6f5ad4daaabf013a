import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { start } from '../bed/processes.ts';
import { BUILT_COMMAND } from '../bed/service.ts';
import { describeWithServers, newTenant, scratch } from '../support/bed.ts';
import { useFleet, useIssuance } from '../support/fleet.ts';

describeWithServers('the certfleet command', () => {
  const issuance = useIssuance();
  const fleet = useFleet(issuance);
  const certfleet = (line: string, input?: string) => fleet.service.certfleet(line.split(' '), input);

  it('applies a file, lists, renews and shows status', async () => {
    const tenant = await newTenant();
    const { namespace: name } = tenant;
    await tenant.plant('web');
    const file = stringify({
      clusters: { [name]: tenant.cluster({ issuers: ['second'] }) },
      issuers: { second: issuance.issuer() },
    });

    expect(await certfleet('apply -f -', file)).toEqual({
      code: 0,
      output: `issuer/second created\ncluster/${name} created\n`,
    });
    expect((await certfleet('apply -f -', file)).output).toBe(`issuer/second unchanged\ncluster/${name} unchanged\n`);
    await fleet.shows(tenant, 'web', { status: 'ok' });
    expect((await certfleet(`list --cluster ${name}`)).output).toMatch(
      new RegExp(`${name}/${name}/web +web.${tenant.domain} +\\w+ +in 89d`),
    );

    const renewed = await certfleet(`renew ${name}/${name}/web --wait -o json`);
    const { serial, renewedAt } = JSON.parse(renewed.output);
    expect(renewedAt).toEqual(expect.any(String));
    expect((await certfleet(`status ${name}/${name}/web`)).output).toMatch(new RegExp(`Serial: +${serial}`));
    expect((await certfleet('status')).output).toContain(name);
  });

  it('applies what it can, and fails with the faults of the rest', async () => {
    const tenant = await newTenant();
    const file = JSON.stringify({
      clusters: { bad: { ...tenant.cluster(), scanIntervall: '1m' }, good: tenant.cluster() },
    });
    const { code, output } = await certfleet('apply -f -', file);
    expect(code).toBe(1);
    expect(output).toContain('cluster/good created');
    expect(output).toContain('cluster/bad was refused:\n  scanIntervall: Unknown field.');
  });

  it('fails with the reason and the fix when the renewal that it waits for fails', async () => {
    const tenant = await newTenant();
    await tenant.plant('web', { names: ['www.unsolved.test'] });
    await fleet.register(tenant, tenant.cluster({ domains: ['unsolved.test'] }));
    const { code, output } = await certfleet(`renew ${tenant.namespace}/${tenant.namespace}/web --wait`);
    expect({ code, output }).toEqual({ code: 1, output: expect.stringMatching(/NoSolver: .*\nFix: Add a solver/) });
  });

  it.each([
    ['a data folder in use', () => ['--port', '0', '--data', fleet.data], 'another certfleet is using it'],
    ['a port in use', () => ['--port', new URL(fleet.service.url).port, '--data', scratch()], 'is in use'],
    ['a bad tick', () => ['--tick', 'soon'], '--tick must be'],
  ])('does not serve, given %s', async (_, flags, message) => {
    const child = start(BUILT_COMMAND, ['serve', ...flags()]);
    expect(await child.exited).toBe(1);
    expect(child.output()).toContain(message);
  });
});
