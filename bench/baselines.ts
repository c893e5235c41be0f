import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../src/util/package-root.ts';
import { createChildProcessRunner } from './child-process.ts';
import type { Throughput } from './machine/timing.ts';
import type { BenchmarkCase } from './workloads/workloads.ts';

export const baselineModules = { 'pg-boss': 'baselines/pg-boss.ts', restate: 'baselines/restate.ts' };
export type Baseline = keyof typeof baselineModules;

const packageDirectory = join(packageRoot, 'bench', 'baselines');

export const areBaselinesInstalled = (): boolean => existsSync(join(packageDirectory, 'node_modules'));

/** Returns undefined if the baselines are not installed. */
export async function measureBaselineSpeed(
  baseline: Baseline,
  benchmarkCase: BenchmarkCase,
  seconds: number,
): Promise<Throughput | undefined> {
  if (!areBaselinesInstalled()) return undefined;
  type Module = { measureSpeed(benchmarkCase: BenchmarkCase, seconds: number): Throughput };
  return createChildProcessRunner<Module>(baselineModules[baseline], { packageDirectory })((remote) =>
    remote.measureSpeed(benchmarkCase, seconds),
  );
}
