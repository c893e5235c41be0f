import type { Item } from '../../src/ports/store.ts';
import { Meter } from '../../test-support/meter/meter.ts';
import { SimulatedBlobStore } from '../../test-support/simulated-aws/blob-store.ts';
import { FaultInjector, type Latency } from '../../test-support/simulated-aws/fault-injector.ts';
import { LambdaService } from '../../test-support/simulated-aws/lambda.ts';
import { Random } from '../../test-support/simulated-aws/random.ts';
import { Scheduler } from '../../test-support/simulated-aws/scheduler.ts';
import { SimulatedStore } from '../../test-support/simulated-aws/store.ts';
import { latencies } from './functions.ts';

/** Changes within this window arrive in one poll of the stream, so that a transaction's records stay together. */
const STREAM_POLL_WINDOW_MS = 50;

/**
 * AWS on a virtual clock, with a meter. Calls have the modelled latencies, writes conflict, and computation takes no
 * time.
 */
export class SimulatedRegion {
  readonly scheduler = new Scheduler();
  readonly random: Random;
  readonly meter = new Meter();
  readonly lambda = new LambdaService(this.scheduler);
  readonly faults: FaultInjector;
  readonly store: SimulatedStore;
  readonly blobs: SimulatedBlobStore;

  constructor(seed = 1) {
    this.random = new Random(seed);
    this.faults = new FaultInjector(this.scheduler, this.random, latencies);
    this.store = new SimulatedStore(this.faults);
    this.blobs = new SimulatedBlobStore(this.faults);
  }

  readonly now = (): number => this.scheduler.now;
  readonly sleep = (ms: number, signal?: AbortSignal): Promise<void> => this.scheduler.sleep(ms, signal);

  /** Sleeps for `fraction` of one sample of `latency`. */
  simulateLatency(latency: Latency, fraction = 1): Promise<void> {
    return this.sleep(this.random.logNormal(latency) * fraction);
  }

  /** Runs `run` and bills it as one invocation of a Lambda function, unless Lambda rejects it. */
  runInvocation<T>(functionName: string, megabytes: number, run: () => Promise<T>): Promise<T> {
    return this.lambda.invoke(functionName, async () => {
      const startedAt = this.now();
      this.meter.addUsage(functionName, 'Lambda', { invocations: 1 });
      try {
        return await run();
      } finally {
        const seconds = Math.max(1, Math.ceil(this.now() - startedAt)) / 1000;
        this.meter.addUsage(functionName, 'Lambda', { gbSeconds: (seconds * megabytes) / 1024 });
      }
    });
  }

  /** One shard of a filtered stream. A batch holds the items that arrived while the previous batch was handled. */
  onStream(filter: (item: Item) => boolean, handle: (items: Item[]) => Promise<void>): void {
    const arrived: Item[] = [];
    let isBusy = false;
    const handleArrived = async (): Promise<void> => {
      if (isBusy) return;
      for (isBusy = true; arrived.length > 0;) await handle(arrived.splice(0, 1000));
      isBusy = false;
    };
    let currentPoll = { closesAt: 0, arrivesAt: 0 };
    this.store.tables.onWrite = (item) => {
      if (!filter(item)) return;
      const now = this.now();
      if (now > currentPoll.closesAt)
        currentPoll = {
          closesAt: now + STREAM_POLL_WINDOW_MS,
          arrivesAt: now + this.random.logNormal(latencies.stream),
        };
      this.scheduler.schedule(currentPoll.arrivesAt - now, () => void arrived.push(item));
      this.scheduler.spawn(currentPoll.arrivesAt - now + 0.001, handleArrived);
    };
  }

  run<T>(main: () => Promise<T>): Promise<T> {
    return this.scheduler.run(main());
  }
}
