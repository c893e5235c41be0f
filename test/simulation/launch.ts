import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import type { SeedJob, SeedResults } from './seeds.ts';

export interface LaunchOptions extends Omit<SeedJob, 'offset' | 'step'> {
  processCount: number;
  /** esbuild plugins, which can patch the source as it is bundled. */
  plugins?: Plugin[];
}

/**
 * Bundles the simulation and distributes the seeds over processes. In a bundle `import()` does no I/O, whose real
 * duration would otherwise affect the order of events.
 */
export async function launchSimulation({ processCount, plugins, ...job }: LaunchOptions): Promise<SeedResults> {
  const directory = await mkdtemp(join(tmpdir(), 'parley-simulation-'));
  try {
    const outfile = join(directory, 'worker.mjs');
    await build({
      entryPoints: [fileURLToPath(new URL('worker.ts', import.meta.url))],
      outfile,
      bundle: true,
      platform: 'node',
      format: 'esm',

      banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
      sourcemap: job.trace && 'inline',
      logLevel: 'silent',
      plugins,
    });
    const workerResults = Array.from({ length: processCount }, (_, offset) =>
      runWorker(outfile, { ...job, offset, step: processCount }),
    );
    return mergeResults(await Promise.all(workerResults));
  } finally {
    await rm(directory, { recursive: true });
  }
}

async function runWorker(bundle: string, job: SeedJob): Promise<SeedResults> {
  // A large young generation lets the scavenger collect a run's garbage, which is much faster.
  const execArgv = ['--max-semi-space-size=64', '--min-semi-space-size=64', '--enable-source-maps'];
  const child = fork(bundle, [JSON.stringify(job)], { execArgv });
  let results: SeedResults | undefined;
  child.once('message', (message: SeedResults) => {
    results = message;
  });
  const [code] = await once(child, 'close');
  if (!results) throw new Error(`A simulation process exited with code ${code} and no result.`);
  return results;
}

function mergeResults(allResults: SeedResults[]): SeedResults {
  const counts: SeedResults['counts'] = {};
  for (const [name, count] of allResults.flatMap((results) => Object.entries(results.counts)))
    counts[name] = (counts[name] ?? 0) + count;
  return {
    seedCount: allResults.reduce((sum, { seedCount }) => sum + seedCount, 0),
    counts,
    failures: allResults.flatMap(({ failures }) => failures).sort((a, b) => a.seed - b.seed),
  };
}

/** Runs seeds 1 to `count` of `scenario`, with no time limit. */
export const launchSeeds = (scenario, count: number, processCount: number) =>
  launchSimulation({
    scenario,
    seeds: { from: 1, to: count + 1 },
    stopAt: Number.MAX_SAFE_INTEGER,
    processCount,
    maxFailures: 3,
  });
