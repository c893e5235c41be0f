import { getPercentile } from '../machine/timing.ts';
import { type InterfaceName, setUpParley } from '../workloads/parley.ts';
import { createHandler } from '../workloads/services.ts';
import { type BenchmarkCase, createWorkloadRunner, type SystemUnderTest } from '../workloads/workloads.ts';
import { ModelledDeployment } from './deployment.ts';
import { createOutboxBaseline } from './outbox.ts';
import { SimulatedRegion } from './region.ts';

const benchmarkCase: BenchmarkCase = {
  workload: 'counter',
  batchSize: 1,
  bodySize: '260B',
  groupCount: 1,
  readerCount: 1,
};

/** The ms from the start of a send to the start of its handler, for messages that are sent about `intervalMs` apart. */
export function measureSendLatency(
  interfaceName: string,
  intervalMs: number,
  messageCount: number,
): Promise<{ p50: number; p99: number }> {
  const region = interfaceName === 'outbox' ? new SimulatedRegion() : new ModelledDeployment();
  let startedAt = 0;
  const onHandlerStart = (): void => {
    startedAt = region.now();
  };
  async function setUpPushQueue(aws: ModelledDeployment): Promise<SystemUnderTest> {
    const system = await setUpParley(aws.createEnvironment(interfaceName as InterfaceName), {
      ...benchmarkCase,
      interfaceName: interfaceName as InterfaceName,
    });
    await aws.activate('Shop', createHandler('Shop', onHandlerStart), {});
    return system;
  }

  return region.run(async () => {
    const runWorkload = createWorkloadRunner(
      region instanceof ModelledDeployment
        ? await setUpPushQueue(region)
        : createOutboxBaseline(region, 1, onHandlerStart),
      benchmarkCase,
    );
    const latenciesMs: number[] = [];
    await region.sleep(10_000);
    while (latenciesMs.length < messageCount) {
      await region.sleep(intervalMs * region.random.uniform(0.5, 1.5));
      const sentAt = region.now();
      await runWorkload(1);
      latenciesMs.push(startedAt - sentAt);
    }
    return { p50: getPercentile(latenciesMs, 0.5), p99: getPercentile(latenciesMs, 0.99) };
  });
}
