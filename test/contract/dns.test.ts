import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { createDnsLookup } from '../../lib/dns/lookup.ts';
import { createDnsProvider } from '../../lib/dns/providers.ts';
import { exchangeDns, uint16 } from '../../lib/dns/transport.ts';
import { describeWithServers, never, unique } from '../support/bed.ts';
import { useIssuance } from '../support/fleet.ts';

describeWithServers('RFC 2136 on Knot', () => {
  const issuance = useIssuance();
  const provider = (change = {}) => createDnsProvider({ ...issuance.knot.solver(), ...change });
  const record = () => `_acme-challenge.${unique('host')}.example.test`;

  it('adds and removes one value at a time, and either may be repeated', async () => {
    const [dns, name] = [provider(), record()];
    for (const value of ['apex', 'wildcard', 'apex']) await dns.addTxt(name, value, never);
    expect(await issuance.knot.txt(name)).toEqual(['apex', 'wildcard']);
    for (const value of ['wildcard', 'wildcard', 'never-added']) await dns.removeTxt(name, value, never);
    expect(await createDnsLookup().txt(name, issuance.knot.address, never)).toEqual(['apex']);
  });

  it('loses no value to ten writers at once', async () => {
    const [name, values] = [record(), Array.from({ length: 10 }, (_, n) => `value-${n}`)];
    await Promise.all(values.map((value) => provider().addTxt(name, value, never)));
    expect(await issuance.knot.txt(name)).toEqual(values);
  });

  it.each([
    [{ keySecret: 'd3Jvbmc=' }, 'BADSIG'],
    [{ keyName: 'other.' }, 'BADKEY'],
  ])('says why %j is refused', async (change, why) => {
    await expect(provider(change).check(never)).rejects.toMatchObject({
      code: 'DnsProviderRefused',
      message: expect.stringContaining(why),
    });
  });

  it.each([
    ['altered', (reply) => reply.fill(reply[2] ^ 1, 2, 3), 'signature on its reply is wrong'],
    ['stripped of its signature', (reply) => reply.fill(0, 10, 12), 'not signed'],
  ])('does not believe a reply that was %s', async (_, tamper, why) => {
    const relay = createServer((socket) => {
      socket.once('data', (request) => {
        void exchangeDns(issuance.knot.address, request.subarray(2), never).then((reply) =>
          socket.end(Buffer.concat([uint16(reply.length), tamper(reply)])),
        );
      });
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void relay.close());
    await expect(provider({ server: `127.0.0.1:${relay.address().port}` }).check(never)).rejects.toThrow(why);
  });

  it("finds a zone's servers from any name in it", async () => {
    const resolver = new Resolver();
    resolver.setServers([issuance.knot.address]);
    expect(await createDnsLookup(resolver).authoritiesOf(record(), never)).toEqual(['127.0.0.1']);
  });
});
