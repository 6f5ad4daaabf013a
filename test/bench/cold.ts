import assert from 'node:assert/strict';
import { until } from '../bed/processes.ts';
import { ask, type Bench } from './bench.ts';
import { type Figure, figure, type Result } from './figures.ts';
import { repeat } from './measuring.ts';
import { type Stack, withStack } from './stack.ts';

const REPORT_LOADS = ['--import', new URL('report-loads.mjs', import.meta.url).href];
const CLIENTS = { Kubernetes: /@kubernetes\/client-node|lib\/kubernetes\//, ACME: /acme-client|lib\/acme\// };
const LIGHT = ['tick', 'challenge', 'notify', 'api'];

export async function cold(bench: Bench): Promise<Result> {
  const starts = await repeat(bench.runs, (run) =>
    withStack(bench, `cold-${run}`, async (stack) => {
      const milliseconds = new Map<string, number>();
      for (const { name } of stack.template.functions) {
        milliseconds.set(name, (await stack.running(name)).loadMilliseconds);
      }
      return milliseconds;
    }),
  );

  const inspect = async (stack: Stack): Promise<Figure[]> => {
    const figures: Figure[] = [];
    for (const { name } of stack.template.functions) {
      const { bytes, sources } = await loadedBy(stack, name);
      figures.push(
        figure(`${name}: zip`, (await stack.running(name)).zipBytes / 1000, 'kB'),
        figure(`${name}: code loaded at start`, bytes / 1000, 'kB'),
        figure(
          `${name}: load time`,
          starts.map((start) => Number(start.get(name))),
          'ms',
        ),
        clientsIn(`${name}: clients at start`, sources, LIGHT.includes(name)),
      );
    }
    await ask(stack, 'GET', '/v1/status');
    figures.push(clientsIn('api: clients after a status request', (await loadedBy(stack, 'api')).sources, true));

    // Shows that the patterns still match where the clients are.
    const { files } = await stack.running('renew');
    const everything = Object.values(files)
      .map((bytes) => Buffer.from(bytes).toString())
      .join();
    for (const [client, pattern] of Object.entries(CLIENTS)) {
      assert(pattern.test(everything), `No ${client} client was found.`);
    }
    return figures;
  };
  return {
    figures: await withStack(bench, 'cold', inspect, () => REPORT_LOADS),
    notes: [
      "Load time is the import of the handler, on a whole core and without Node's own start. Clients are read from the source maps of the files that Node loaded.",
    ],
  };
}

async function loadedBy(stack: Stack, name: string) {
  const { child, files } = await stack.running(name);
  await until(`${name} to name its files`, () => child.output().includes('/index.mjs\n'));
  const loaded = Object.keys(files).filter((file) => child.output().includes(`/${file}\n`));
  return {
    bytes: loaded.reduce((total, file) => total + Number(files[file]?.length), 0),
    sources: loaded.flatMap((file) => JSON.parse(Buffer.from(files[`${file}.map`] ?? []).toString()).sources).join(),
  };
}

function clientsIn(name: string, sources: string, mustBeLight: boolean): Figure {
  const heavy = Object.entries(CLIENTS).flatMap(([client, pattern]) => (pattern.test(sources) ? client : []));
  const aws = new Set(sources.match(/(?<=@aws-sdk\/client-)[\w-]+/g));
  const target = mustBeLight && { target: 'no Kubernetes or ACME', met: heavy.length === 0 };
  return { name, value: [...heavy, ...aws].join(', '), unit: '', ...target };
}
