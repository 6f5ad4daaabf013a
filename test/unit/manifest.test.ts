import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { readManifest } from '../../cli/manifest.ts';

const folder = mkdtempSync(join(tmpdir(), 'certfleet-'));
afterAll(() => rmSync(folder, { recursive: true }));
const read = (content) => {
  writeFileSync(join(folder, 'fleet.yaml'), content);
  return readManifest(join(folder, 'fleet.yaml'));
};
const YAML = 'clusters:\n  b: { n: 2 }\nissuers:\n  a: { n: 1 }\n';

it.each([
  ['YAML', YAML],
  ['Windows line ends and a byte order mark', `\uFEFF${YAML.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\uFEFF${YAML}`, 'utf16le')],
  ['several documents', `---\n${YAML.replace('issuers', '---\nissuers')}---\n`],
  ['JSON indented with tabs', JSON.stringify({ clusters: { b: { n: 2 } }, issuers: { a: { n: 1 } } }, null, '\t')],
])('reads %s, issuers first', async (_, content) => {
  expect(await read(content)).toEqual([
    { section: 'issuers', name: 'a', body: { n: 1 } },
    { section: 'clusters', name: 'b', body: { n: 2 } },
  ]);
});

it.each([
  ['', /holds no issuer/],
  ['clusters:\n  a: [*.example.com]', /fleet.yaml: .*put it in quotes/],
  ['clusters:\n\ta: {}\n\tb: {}', /indent with spaces/],
  ['cluster:\n  a: {}', /"cluster" is not a section/],
  ['clusters:\n  - a', /clusters must be a map/],
  ['clusters:\n  a: {}\n  a: {}', /fleet.yaml:3:3: Map keys must be unique/],
  [`${YAML}---\n${YAML}`, /clusters.b appears twice/],
  ['clusters:\n  a: { token: "hunter2\n', /^(?![^]*hunter2).*fleet.yaml:\d+:\d+/],
])('explains what is wrong with %j', async (content, message) => {
  await expect(read(content)).rejects.toThrow(message);
});
