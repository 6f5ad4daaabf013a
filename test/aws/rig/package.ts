import { cp, mkdtemp, symlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { SAFE_ENVIRONMENT } from '../../bed/environment.ts';
import { run } from '../../bed/processes.ts';

const SOURCES = ['package.json', 'tsconfig.json', 'serverless.yml', 'functions', 'infra', 'lib', 'scripts'];

/** Packages a copy, so that a deployment or another run of the tests in this checkout is not disturbed. Gives its folder. */
export async function packageStack(parent: string): Promise<string> {
  const cwd = await mkdtemp(join(parent, 'certfleet-package-'));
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
  return cwd;
}
