import { callApi, Problem } from './api-client.ts';
import { readManifest, type Resource } from './manifest.ts';
import { type Output, print, printable } from './output.ts';

interface Result {
  resource: string;
  outcome: 'created' | 'configured' | 'unchanged' | 'refused';
  error?: string;
}

/** Carries on past a resource that is refused, and then fails. */
export async function apply(options: Output & { file: string }): Promise<void> {
  const results: Result[] = [];
  for (const resource of await readManifest(options.file)) {
    const result = await put(resource);
    results.push(result);
    if (options.output === 'text' && !result.error) console.log(printable(`${result.resource} ${result.outcome}`));
  }
  if (options.output === 'json') print(options, { items: results }, () => '');
  const refusals = results.flatMap(({ resource, error }) =>
    error ? `${resource} was refused:\n${error.replace(/^/gm, '  ')}` : [],
  );
  if (refusals.length > 0) throw new Error(refusals.join('\n'));
}

async function put({ section, name, body }: Resource): Promise<Result> {
  const resource = `${section.slice(0, -1)}/${name}`;
  const path = `/v1/${section}/${encodeURIComponent(name)}`;
  try {
    const before = await revisionAt(path);
    const { revision } = (await callApi<{ revision: number }>('PUT', path, body)).body;
    if (before === undefined) return { resource, outcome: 'created' };
    return { resource, outcome: revision === before ? 'unchanged' : 'configured' };
  } catch (error) {
    if (!(error instanceof Problem) || error.status === 401) throw error;
    return { resource, outcome: 'refused', error: error.message };
  }
}

async function revisionAt(path: string): Promise<number | undefined> {
  try {
    return (await callApi<{ revision: number }>('GET', path)).body.revision;
  } catch (error) {
    if (error instanceof Problem && error.status === 404) return undefined;
    throw error;
  }
}
