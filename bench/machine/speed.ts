import { type ParleyCase, setUpParley } from '../workloads/parley.ts';
import { type LocalEnvironment, withEmbeddedHost } from './environment.ts';
import { measureThroughput, type Throughput } from './timing.ts';

/**
 * `calls` is the number of database calls per message. It is omitted for `direct`, whose client calls the database
 * itself.
 */
export function measureParleySpeed(
  benchmarkCase: ParleyCase,
  seconds: number,
  prepare?: (environment: LocalEnvironment) => Promise<unknown>,
): Promise<Throughput & { calls?: number }> {
  return withEmbeddedHost(benchmarkCase.interfaceName, async (environment) => {
    const system = await setUpParley(environment, benchmarkCase);
    await prepare?.(environment);
    const stop = await system.startReaders();
    let initialCallCount = 0;
    const speed = await measureThroughput(system, benchmarkCase, seconds, async () => {
      initialCallCount = await environment.host.getCallCount();
    }).finally(stop);
    const calls = ((await environment.host.getCallCount()) - initialCallCount) / speed.messageCount;
    return benchmarkCase.interfaceName === 'direct' ? speed : { ...speed, calls };
  });
}
