import type { EventCounts } from './fixture.ts';
import { simulateLibrary } from './library/run.ts';
import { simulateRoutes } from './routed/run.ts';
import { simulateSingleBroker } from './run.ts';
import { simulateThrottling } from './throttling/run.ts';

const scenarios = {
  single: simulateSingleBroker,
  routed: simulateRoutes,
  library: simulateLibrary,
  throttling: simulateThrottling,
};
export type Scenario = keyof typeof scenarios;

export interface SeedJob {
  /** A list, or a range that excludes `to`. */
  seeds: number[] | { from: number; to: number };
  /** This process runs every `step`th seed, starting at index `offset`. */
  offset: number;
  step: number;
  /** Stop at this real time, in epoch ms. */
  stopAt: number;
  maxFailures: number;
  trace?: boolean;
  scenario: Scenario;
}

export interface SeedResults {
  seedCount: number;
  counts: EventCounts;
  failures: { seed: number; error: string }[];
}

function* iterateSeeds({ seeds, offset, step }: SeedJob): Generator<number> {
  if (Array.isArray(seeds)) yield* seeds.filter((_, index) => index % step === offset);
  else for (let seed = seeds.from + offset; seed < seeds.to; seed += step) yield seed;
}

export async function runSeeds(job: SeedJob): Promise<SeedResults> {
  const { stopAt, maxFailures, trace, scenario } = job;
  const results: SeedResults = { seedCount: 0, counts: {}, failures: [] };
  for (const seed of iterateSeeds(job)) {
    if (Date.now() >= stopAt || results.failures.length >= maxFailures) break;
    try {
      for (const [name, count] of Object.entries(await scenarios[scenario](seed, { trace }))) {
        results.counts[name] = (results.counts[name] ?? 0) + count;
      }
    } catch (error) {
      results.failures.push({ seed, error: trace ? error.stack : String(error?.message ?? error) });
    }
    results.seedCount++;
    // A run never leaves the microtask queue, so this lets the process receive its parent's `disconnect` event.
    await new Promise(setImmediate);
  }
  return results;
}
