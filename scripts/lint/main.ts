// Runs the checks that Biome cannot: every other module in this directory exports `findProblems`.
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';

process.chdir(join(import.meta.dirname, '../..'));

for (const file of readdirSync(import.meta.dirname)) {
  if (file === basename(import.meta.filename)) continue;
  const check: { findProblems(): string[] | Promise<string[]> } = await import(`./${file}`);
  for (const problem of await check.findProblems()) {
    console.error(problem);
    process.exitCode = 1;
  }
}
