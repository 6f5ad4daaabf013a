import { readdirSync, readFileSync } from 'node:fs';
import { importFaults } from './import-rules.ts';

const files = ['cli', 'functions', 'lib', 'web']
  .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) => `${folder}/${file}`))
  .filter((file) => /\.tsx?$/.test(file));
const faults = files.flatMap((file) => importFaults(file, readFileSync(file, 'utf8')));

console.log(faults.join('\n') || `The imports of ${files.length} files run the right way.`);
process.exitCode = faults.length > 0 ? 1 : 0;
