// Makes one zip for each Lambda function, where serverless.yml expects it.
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { build } from 'esbuild';
import { zipSync } from 'fflate';

await rm('dist/functions', { recursive: true, force: true });
await mkdir('dist/functions', { recursive: true });

for (const file of (await readdir('functions')).filter((name) => name.endsWith('.ts'))) {
  const { outputFiles } = await build({
    entryPoints: { index: `functions/${file}` },
    outdir: 'dist/functions',
    outExtension: { '.js': '.mjs' },
    write: false,
    bundle: true,
    // Libraries that are imported on first use go in files of their own, and cost nothing until then.
    splitting: true,
    minify: true,
    keepNames: true,
    sourcemap: true,
    sourcesContent: false,
    platform: 'node',
    format: 'esm',
    target: 'node24',
    mainFields: ['module', 'main'],
    banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
    logLevel: 'warning',
  });
  const entries = Object.fromEntries(outputFiles.map(({ path, contents }) => [basename(path), contents]));
  // A fixed date keeps the zip the same while the code is, so that an unchanged function is not deployed again.
  await writeFile(`dist/functions/${basename(file, '.ts')}.zip`, zipSync(entries, { mtime: '2020-01-01T12:00' }));
}
