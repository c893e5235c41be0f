import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type BenchmarkCase, createWorkloadRunner, type SystemUnderTest } from '../workloads/workloads.ts';

export async function measureDuration<T>(operation: () => Promise<T>): Promise<{ value: T; seconds: number }> {
  const startedAt = performance.now();
  const value = await operation();
  return { value, seconds: (performance.now() - startedAt) / 1000 };
}

export function getPercentile(values: number[], fraction: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(fraction * (values.length - 1))] ?? Number.NaN;
}

export interface Throughput {
  perSecond: number;
  messageCount: number;
}

/**
 * Warms up with runs of doubling length, then times one run of about `seconds`, from its first send to its last commit.
 */
export async function measureThroughput(
  system: SystemUnderTest,
  benchmarkCase: BenchmarkCase,
  seconds: number,
  onStart?: () => unknown,
): Promise<Throughput> {
  const runWorkload = createWorkloadRunner(system, benchmarkCase);
  let [roundCount, warmUpSeconds, secondsPerRound] = [1, 0, 0];
  for (; warmUpSeconds < seconds * 0.75; roundCount *= 2) {
    const warmUp = await measureDuration(() => runWorkload(roundCount));
    warmUpSeconds += warmUp.seconds;
    secondsPerRound = warmUp.seconds / roundCount;
  }
  await onStart?.();
  const run = await measureDuration(() => runWorkload(Math.ceil(seconds / secondsPerRound)));
  return { perSecond: run.value / run.seconds, messageCount: run.value };
}

/** Every system under test keeps its files under the same temporary directory, on disk. */
export async function withTempDirectory<T>(use: (directory: string) => Promise<T>): Promise<T> {
  const directory = await mkdtemp(join(tmpdir(), 'parley-bench-'));
  return use(directory).finally(() => rm(directory, { recursive: true, force: true }));
}
