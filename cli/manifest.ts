import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { LineCounter, parseAllDocuments } from 'yaml';
import { messageOf } from '../lib/failure.ts';

/** Issuers come first, because a cluster's rules name them. */
const SECTIONS = ['issuers', 'clusters'] as const;

/** Slips that the parser reports in terms of what it made of them. */
export const HINTS: [RegExp, string][] = [
  [/^ *\t/m, ' (indent with spaces, not tabs)'],
  [/\u00a0/, ' (there is a no-break space here)'],
  [/^```/m, ' (remove the Markdown fence)'],
];

export interface Resource {
  section: (typeof SECTIONS)[number];
  name: string;
  body: unknown;
}

/** Reads a file for `apply`. The API checks the bodies. No error quotes the file, which holds credentials. */
export async function readManifest(path: string): Promise<Resource[]> {
  const bytes = await (path === '-' ? buffer(process.stdin) : readFile(path)).catch((error: unknown) => {
    throw new Error(`Could not read ${path}: ${messageOf(error)}`);
  });
  const faults: string[] = [];
  const resources: Resource[] = [];
  for (const document of parse(decode(bytes), path)) {
    for (const [key, entries] of entriesOf(document, 'the top level', faults)) {
      const section = SECTIONS.find((known) => known === key);
      if (!section) {
        faults.push(`"${key.slice(0, 40)}" is not a section. The sections are ${SECTIONS.join(' and ')}.`);
        continue;
      }
      for (const [name, body] of entriesOf(entries, section, faults)) {
        if (resources.some((other) => other.section === section && other.name === name)) {
          faults.push(`${section}.${name} appears twice.`);
        }
        resources.push({ section, name, body });
      }
    }
  }
  if (faults.length === 0 && resources.length === 0) faults.push('it holds no issuer and no cluster.');
  if (faults.length > 0) throw new Error(faults.map((fault) => `${path}: ${fault}`).join('\n'));
  return resources.sort((a, b) => SECTIONS.indexOf(a.section) - SECTIONS.indexOf(b.section));
}

/** Windows PowerShell writes UTF-16. The decoder drops a byte order mark. */
export function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.subarray(0, 2).toString('hex')];
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
}

function parse(text: string, path: string): unknown[] {
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(text, { lineCounter, prettyErrors: false, merge: true, stringKeys: true });
  const faults = documents
    .flatMap(({ errors }) => errors)
    .map(({ pos, message }) => {
      const { line, col } = lineCounter.linePos(pos[0]);
      const around = text
        .split('\n')
        .slice(Math.max(0, line - 2), line)
        .join('\n');
      const hint = HINTS.find(([pattern]) => pattern.test(around))?.[1] ?? '';
      return `${path}:${line}:${col}: ${message.replace(/: .*/s, '')}${hint}`;
    });
  if (faults.length > 0) throw new Error(faults.slice(0, 10).join('\n'));
  try {
    return documents.map((document): unknown => document.toJS());
  } catch (error) {
    throw new Error(`${path}: ${messageOf(error)}. If this is a wildcard or a glob, put it in quotes.`);
  }
}

function entriesOf(value: unknown, place: string, faults: string[]): [string, unknown][] {
  if (typeof value === 'object' && !Array.isArray(value)) return Object.entries(value ?? {});
  faults.push(`${place} must be a map of names to settings.`);
  return [];
}
