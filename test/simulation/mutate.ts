import { readFile, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { program } from 'commander';
import type { Plugin } from 'esbuild';
import { launchSimulation } from './launch.ts';
import { applyMutant, type Mutant, mutants } from './mutants.ts';
import type { Scenario, SeedResults } from './seeds.ts';

type Failure = SeedResults['failures'][number];

const MAX_SEARCH_SEEDS = 5000;
const SEEDS_FILE = new URL('mutant-seeds.json', import.meta.url);

program
  .name('npm run simulate:mutants --')
  .argument('[name...]', 'run only the mutants whose safeguard contains this text')
  .option('--search', 'find and store a new seed for each mutant that survives its stored seed')
  .parse();
const nameFilter = program.args.join(' ');
const selected = mutants.filter(({ safeguard }) => safeguard.includes(nameFilter));
if (selected.length === 0) program.error(`No safeguard has "${nameFilter}" in its name.`);

/** By safeguard. */
const storedSeeds: Record<string, number> = JSON.parse(await readFile(SEEDS_FILE, 'utf8'));

function createPatchPlugin(mutant: Mutant): Plugin {
  const patchedPath = fileURLToPath(new URL(`../../${mutant.file}`, import.meta.url));
  return {
    name: 'mutant',
    setup(build) {
      let isApplied = false;
      build.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        if (path !== patchedPath) return undefined;
        isApplied = true;
        return { contents: applyMutant(mutant, await readFile(path, 'utf8')), loader: 'ts' };
      });
      build.onEnd(() => (isApplied ? null : { errors: [{ text: `${mutant.file} is not in the bundle.` }] }));
    },
  };
}

/** With a mutant, it stops at the first failure. */
async function findFailures(scenario: Scenario, seeds: number[], mutant?: Mutant): Promise<Failure[]> {
  const { failures } = await launchSimulation({
    scenario,
    seeds,
    stopAt: Number.MAX_SAFE_INTEGER,
    processCount: 1,
    maxFailures: mutant ? 1 : seeds.length,
    plugins: mutant && [createPatchPlugin(mutant)],
  });
  return failures;
}

function reportError(text: string): void {
  console.log(text);
  process.exitCode = 1;
}

/** Tries the stored seed and, with `--search`, the seeds from 1. */
async function runMutant(mutant: Mutant): Promise<Failure | undefined> {
  const { safeguard, scenario } = mutant;
  const searchSeeds = program.opts().search ? Array.from({ length: MAX_SEARCH_SEEDS }, (_, index) => index + 1) : [];
  const seeds = [...(safeguard in storedSeeds ? [storedSeeds[safeguard]] : []), ...searchSeeds];
  const [failure] = await findFailures(scenario, seeds, mutant);
  if (failure) console.log(`Caught   without ${safeguard}, by seed ${failure.seed}: ${failure.error.slice(0, 120)}`);
  else if (searchSeeds.length > 0) reportError(`SURVIVED without ${safeguard}, for ${MAX_SEARCH_SEEDS} seeds`);
  else reportError(`SURVIVED without ${safeguard}. To find a new seed, run: npm run simulate:mutants -- --search`);
  return failure;
}

/** Drops the seeds of mutants that no longer exist. */
async function writeSeeds(): Promise<void> {
  const entries = mutants.map(({ safeguard }) => [safeguard, storedSeeds[safeguard]]);
  await writeFile(SEEDS_FILE, `${JSON.stringify(Object.fromEntries(entries), null, 2)}\n`);
}

for (const [scenario, group] of Map.groupBy(selected, (mutant) => mutant.scenario)) {
  const failingSeeds = new Set<number>();
  for (const mutant of group) {
    const failure = await runMutant(mutant).catch((error) => reportError(`ERROR    ${error.message}`));
    if (!failure) continue;
    failingSeeds.add(failure.seed);
    storedSeeds[mutant.safeguard] = failure.seed;
    if (program.opts().search) await writeSeeds();
  }
  for (const { seed, error } of await findFailures(scenario, [...failingSeeds])) {
    reportError(`FAILED   ${scenario} seed ${seed} without any patch: ${error}`);
  }
}
