import { type Usage, UsageLedger } from '../../test-support/meter/usage.ts';
import { type ParleyCase, setUpParley } from '../workloads/parley.ts';
import { type BenchmarkCase, createWorkloadRunner, type SystemUnderTest } from '../workloads/workloads.ts';
import { ModelledDeployment } from './deployment.ts';
import { createOutboxBaseline } from './outbox.ts';
import { SimulatedRegion } from './region.ts';

/** Longer than a reader's linger time plus the recheck that follows it. */
const QUIET_MS = 10_000;

/** The usage per message. */
export interface Cost {
  /** Sending, receiving and committing it. */
  message: Usage;
  /** Its share of processing the stream and renewing reader slots. */
  overhead: Usage;
  lines: Map<string, Usage>;
}

const isOverhead = (line: string): boolean => /^(activate|clock): | slot$/.test(line);

function splitCost(ledger: UsageLedger): Cost {
  return {
    message: ledger.getTotal((line) => !isOverhead(line)),
    overhead: ledger.getTotal(isOverhead),
    lines: ledger.lines,
  };
}

/** The cost of a long run minus that of a short one, so that startup and shutdown cancel out. */
async function measureMarginalCost(
  region: SimulatedRegion,
  system: SystemUnderTest,
  benchmarkCase: BenchmarkCase,
  roundCount: number,
): Promise<Cost> {
  const runWorkload = createWorkloadRunner(system, benchmarkCase);
  const measureRun = async (length: number): Promise<[UsageLedger, number]> => {
    region.meter.takeLedger();
    const messageCount = await runWorkload(length);
    // With large bodies it waits for the blob cleanup, which is delayed by a minute.
    await region.sleep(benchmarkCase.bodySize === '260B' ? QUIET_MS : 7 * QUIET_MS);
    return [region.meter.takeLedger(), messageCount];
  };
  await measureRun(1);
  const [shortLedger, shortCount] = await measureRun(2);
  const [longLedger, longCount] = await measureRun(2 + roundCount);
  return splitCost(longLedger.subtractPerMessage(shortLedger, longCount - shortCount));
}

export function measureParleyCost(benchmarkCase: ParleyCase, roundCount: number): Promise<Cost> {
  const aws = new ModelledDeployment();
  return aws.run(async () => {
    const system = await setUpParley(aws.createEnvironment(benchmarkCase.interfaceName), benchmarkCase);
    const stop = await system.startReaders();
    return measureMarginalCost(aws, system, benchmarkCase, roundCount).finally(stop);
  });
}

export function measureOutboxCost(benchmarkCase: BenchmarkCase, roundCount: number): Promise<Cost> {
  const region = new SimulatedRegion();
  return region.run(() =>
    measureMarginalCost(region, createOutboxBaseline(region, benchmarkCase.batchSize), benchmarkCase, roundCount),
  );
}

/** The whole cost of one message to an idle queue, from its send until the queue is idle again. */
export function measureSparseCost(roundCount: number): Promise<Cost> {
  const aws = new ModelledDeployment();
  const benchmarkCase: ParleyCase = {
    workload: 'counter',
    interfaceName: 'push',
    batchSize: 1,
    bodySize: '260B',
    groupCount: 1,
    readerCount: 1,
  };
  return aws.run(async () => {
    const system = await setUpParley(aws.createEnvironment(benchmarkCase.interfaceName), benchmarkCase);
    await system.startReaders();
    const runWorkload = createWorkloadRunner(system, benchmarkCase);
    await aws.sleep(QUIET_MS);
    aws.meter.takeLedger();
    for (let round = 0; round < roundCount; round++) {
      await runWorkload(1);
      await aws.sleep(QUIET_MS);
    }
    return splitCost(aws.meter.takeLedger().subtractPerMessage(new UsageLedger(), roundCount));
  });
}
