// Packages the stack once for all of test/aws.
import { cp, mkdtemp, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { TestProject } from 'vitest/node';
import { SAFE_ENVIRONMENT } from '../../bed/environment.ts';
import { run } from '../../bed/processes.ts';
import { AWS_TOOLS, findPrograms, type Programs } from '../../bed/programs.ts';

declare module 'vitest' {
  interface ProvidedContext {
    /** The folder in which `npm run package` ran. */
    packaged: string;
    awsTools: Programs<(typeof AWS_TOOLS)[number]>;
  }
}

const SOURCES = ['package.json', 'tsconfig.json', 'serverless.yml', 'functions', 'infra', 'lib', 'scripts'];

export default async function setUp(project: TestProject) {
  const { programs, missing } = await findPrograms(AWS_TOOLS, console.log);
  if (programs) project.provide('awsTools', programs);
  else if (process.env.CI === 'true') throw new Error(missing);
  else {
    console.warn(`Tests that run or lint the packaged stack are skipped.\n${missing}`);
    project.provide('missing', missing);
  }

  // A copy is packaged, so that a deployment or another run of the tests in this checkout is not disturbed.
  const cwd = await mkdtemp(join(tmpdir(), 'certfleet-package-'));
  for (const source of SOURCES) await cp(source, join(cwd, source), { recursive: true });
  await symlink(resolve('node_modules'), join(cwd, 'node_modules'));
  const options = [
    '--stage',
    'test',
    '--region',
    SAFE_ENVIRONMENT.AWS_REGION,
    '--param',
    'alarmEmail=ops@example.test',
  ];
  await run('npm', ['run', 'package', '--', ...options], { cwd, env: SAFE_ENVIRONMENT });
  project.provide('packaged', cwd);
  return () => rm(cwd, { recursive: true, force: true });
}
