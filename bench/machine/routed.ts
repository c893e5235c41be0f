import { connect } from '../../src/index.ts';
import { sleep } from '../../src/util/sleep.ts';
import { createChildProcessRunner } from '../child-process.ts';
import { type BenchmarkEnvironment, type ParleyCase, setUpParley } from '../workloads/parley.ts';
import { createBacklogLoader, waitForCounters } from '../workloads/workloads.ts';
import type { LocalEnvironment } from './environment.ts';
import type * as hosts from './host.ts';
import { measureDuration, measureThroughput, type Throughput, withTempDirectory } from './timing.ts';

const TRANSMISSION_QUEUE = '_peer.receiver';

interface RoutedEnvironment extends BenchmarkEnvironment {
  senderHost: LocalEnvironment['host'];
  receiverHost: LocalEnvironment['host'];
}

/** `Till` on one file-backed embedded host and `Shop` on another, each in its own process. */
function withTwoHosts<T>(use: (environment: RoutedEnvironment) => Promise<T>): Promise<T> {
  const withHost = (name: string, useHost: (host: LocalEnvironment['host'], url: string) => Promise<T>): Promise<T> =>
    withTempDirectory((dataDirectory) =>
      createChildProcessRunner<typeof hosts>('machine/host.ts')(async (host) =>
        useHost(host, await host.startEmbeddedHost(dataDirectory, { name })).finally(host.stopEmbeddedHost),
      ),
    );
  return withHost('sender', (senderHost, senderUrl) =>
    withHost('receiver', (receiverHost, receiverUrl) => {
      const [sender, receiver] = [connect({ url: senderUrl }), connect({ url: receiverUrl })];
      // Each host starts with both services, and then replaces one with a route.
      async function applyCatalog(catalog: unknown): Promise<unknown> {
        await Promise.all([sender, receiver].map(({ admin }) => admin.applyCatalog(catalog)));
        const buildRouteCatalog = (service: string, peer: string, url: string): unknown => ({
          services: { [service]: null },
          peers: { [peer]: { url } },
          routes: { [service]: [peer] },
        });
        await receiver.admin.applyCatalog(buildRouteCatalog('Till', 'sender', senderUrl));
        return sender.admin.applyCatalog(buildRouteCatalog('Shop', 'receiver', receiverUrl));
      }
      const observer = {
        api: sender.api,
        admin: { ...sender.admin, applyCatalog },
        queue: receiver.queue.bind(receiver),
      };
      const roles = { sender, reader: receiver };
      return use({
        senderHost,
        receiverHost,
        sleep,
        observer: observer as never,
        connect: (role) => roles[role],
        activate: receiverHost.activateService,
      });
    }),
  );
}

export function measureRoutedSpeed(benchmarkCase: ParleyCase, seconds: number): Promise<Throughput> {
  return withTwoHosts(async (environment) => {
    const system = await setUpParley(environment, benchmarkCase);
    const stop = await system.startReaders();
    return measureThroughput(system, benchmarkCase, seconds).finally(stop);
  });
}

export interface TransmissionResult {
  depth: number;
  perSecond: number;
  senderMegabytes: number;
  receiverMegabytes: number;
}

/**
 * For each depth: pauses the transmission queue, fills it, then resumes it and times the drain at the receiving host.
 */
export function measureTransmissionBacklogs(depths: number[]): Promise<TransmissionResult[]> {
  const benchmarkCase: ParleyCase = {
    workload: 'counter',
    interfaceName: 'library',
    batchSize: 100,
    bodySize: '260B',
    groupCount: 50,
    readerCount: 16,
  };
  return withTwoHosts(async (environment) => {
    const system = await setUpParley(environment, benchmarkCase);
    const stop = await system.startReaders();
    const { admin } = environment.observer;
    const { expected, fill } = createBacklogLoader(system, benchmarkCase);
    const results: TransmissionResult[] = [];
    for (const depth of depths) {
      await admin.pause(TRANSMISSION_QUEUE);
      await fill(depth);
      const { seconds } = await measureDuration(() =>
        admin.resume(TRANSMISSION_QUEUE).then(() => waitForCounters(system, 'Shop', expected)),
      );
      const [senderMemory, receiverMemory] = await Promise.all([
        environment.senderHost.getPeakMegabytes(),
        environment.receiverHost.getPeakMegabytes(),
      ]);
      results.push({
        depth,
        perSecond: depth / seconds,
        senderMegabytes: senderMemory.host,
        receiverMegabytes: receiverMemory.host,
      });
    }
    await stop();
    return results;
  });
}
