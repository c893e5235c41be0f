import { type Baseline, baselineModules, measureBaselineSpeed } from '../baselines.ts';
import { createChildProcessRunner } from '../child-process.ts';
import type * as machine from '../machine/speed.ts';
import { type InterfaceName, interfaceNames } from '../workloads/parley.ts';
import { type BenchmarkCase, batchSizes, workloads } from '../workloads/workloads.ts';
import { type BenchmarkOptions, filterSelected, type Row, type Section } from './section.ts';

const withParley = createChildProcessRunner<typeof machine>('machine/speed.ts');

export async function measureSpeedRow(
  interfaceName: string,
  benchmarkCase: BenchmarkCase,
  { seconds, quick }: BenchmarkOptions,
): Promise<Row> {
  seconds ??= quick ? 0.2 : 2;
  if (interfaceName in baselineModules)
    return { 'Messages/s': (await measureBaselineSpeed(interfaceName as Baseline, benchmarkCase, seconds))?.perSecond };
  const speed = await withParley((remote) =>
    remote.measureParleySpeed({ ...benchmarkCase, interfaceName: interfaceName as InterfaceName }, seconds),
  );
  return { 'Messages/s': speed.perSecond, 'Database calls per message': speed.calls };
}

/** Messages per second on this machine, for each interface and each baseline. */
export const runSpeedSection: Section = async function* (options) {
  const { groups: groupCount = 64, readers: readerCount = 16 } = options;
  for (const workload of filterSelected(workloads, options.workload)) {
    for (const batchSize of options.batch ?? batchSizes) {
      for (const interfaceName of filterSelected(
        [...interfaceNames, ...Object.keys(baselineModules)],
        options.interface,
      )) {
        const row = await measureSpeedRow(
          interfaceName,
          { workload, batchSize, bodySize: '260B', groupCount, readerCount },
          options,
        );
        yield [`speed-${workload}`, { Batch: batchSize, Interface: interfaceName, ...row }];
      }
    }
  }
};
