import { toTargetOutcome } from '../../../src/adapters/lambda/invoke-errors.ts';
import type { Broker } from '../../../src/broker/broker.ts';
import type { BrokerEvent } from '../../../src/ports/events.ts';
import type { ReaderStart, TargetOutcome } from '../../../src/ports/invoker.ts';
import { StoreError } from '../../../src/ports/store.ts';
import { isProblem } from '../../../src/protocol/errors.ts';
import { SimulatedBlobStore } from '../../../test-support/simulated-aws/blob-store.ts';
import type { FaultInjector } from '../../../test-support/simulated-aws/fault-injector.ts';
import {
  createServiceError,
  createStaleSocketError,
  createThrottleError,
} from '../../../test-support/simulated-aws/lambda.ts';
import { SimulatedStore } from '../../../test-support/simulated-aws/store.ts';
import { InvalidCallError } from '../../../test-support/simulated-aws/validation.ts';
import { BrokerProcess, type ProcessServices, type ProcessSettings } from './broker-process.ts';

const LAMBDA_TIMEOUT_MS = 15 * 60_000;
const MAX_EVENT_DELAY_MS = 15 * 60_000;

/** An activation target. The batch in `event` was read no earlier than `earliestReadAt`. */
export type ActivationTarget = (event: string, earliestReadAt: number) => Promise<string>;

export interface DeploymentOptions {
  /**
   * The number of processes that serve the API, the stream and the scheduler. Each dispatcher has its own, as on
   * Lambda.
   */
  processCount: number;
  /** Called for each new process. */
  createSettings(): ProcessSettings;
  report?(event: BrokerEvent): void;
  /** Decorates the services of each new process. */
  wrapServices?(services: ProcessServices): ProcessServices;
}

/** One deployed broker: its store, its processes, and the stream, delay queue and invocations between them. */
export class SimulatedDeployment {
  readonly faults: FaultInjector;
  readonly store: SimulatedStore;
  readonly blobs: SimulatedBlobStore;
  readonly targets = new Map<string, ActivationTarget>();
  /** The number of event handlers that are running. */
  runningCount = 0;
  /** No further event is delivered. Running handlers continue, as a function does after its tables are replaced. */
  isStopped = false;
  readonly #options: DeploymentOptions;
  readonly #servers: BrokerProcess[] = [];
  readonly #idleDispatchers: BrokerProcess[] = [];
  readonly #idleSince = new Map<BrokerProcess, number>();

  constructor(faults: FaultInjector, options: DeploymentOptions) {
    this.faults = faults;
    this.#options = options;
    this.store = new SimulatedStore(faults);
    this.blobs = new SimulatedBlobStore(faults);
    this.store.tables.onWrite = ({ activationMarker: queue, key }) => {
      if (queue)
        this.#deliverEvent(faults.sampleLatencyMs('stream'), () =>
          this.#runHandler((broker) => broker.activateQueues([{ queue, key }])),
        );
    };
  }

  /** A random server process, as a load balancer would pick. A crashed one is replaced first. */
  pickServer(): BrokerProcess {
    const index = this.faults.random.int(0, this.#options.processCount - 1);
    if (!this.#servers[index]?.isAlive) this.#servers[index] = this.#startProcess();
    return this.#servers[index] as BrokerProcess;
  }

  runSweep(): Promise<void> {
    return this.#runHandler((broker) => broker.runSweep());
  }

  #startProcess(): BrokerProcess {
    const { faults } = this;
    const services: ProcessServices = {
      store: this.store,
      blobs: this.blobs,
      report: this.#options.report,
      scheduleEvent: async (dueAt, event) => {
        const delayMs = dueAt - faults.scheduler.now;
        if (!(delayMs <= MAX_EVENT_DELAY_MS + 1000))
          throw new InvalidCallError(`An event can be scheduled at most 15 minutes ahead, not ${delayMs} ms.`);
        this.#deliverEvent(Math.max(0, delayMs) + faults.sampleLatencyMs('scheduledEvent'), () =>
          this.#runHandler((broker) => broker.handleScheduledEvent(event)),
        );
      },
      invoker: {
        startReader: async (start) =>
          this.#deliverEvent(faults.sampleLatencyMs('invoke'), () => this.#runDispatcher(start)),
        invokeTarget: (target, event, timeoutMs) => this.#invokeTarget(brokerProcess, target, event, timeoutMs),
      },
    };
    const brokerProcess = new BrokerProcess(
      faults,
      this.#options.wrapServices?.(services) ?? services,
      this.#options.createSettings(),
    );
    return brokerProcess;
  }

  /** Delivers a stream record, a scheduled event or an invocation, possibly late, twice or never. */
  #deliverEvent(delayMs: number, handle: () => Promise<void>): void {
    const { scheduler, random } = this.faults;
    if (this.isStopped || this.faults.shouldInject('lostEvent')) return;
    scheduler.spawn(delayMs + (this.faults.shouldInject('lateEvent') ? random.logUniform(100, 120_000) : 0), handle);
    if (this.faults.shouldInject('duplicateEvent')) scheduler.spawn(delayMs + random.logUniform(1, 10_000), handle);
  }

  /** A failed handler is not retried, which is Lambda's worst case. */
  async #runHandler(handler: (broker: Broker) => Promise<void>, brokerProcess = this.pickServer()): Promise<void> {
    this.runningCount++;
    try {
      await brokerProcess.execute(handler);
    } catch (error) {
      if (!(error instanceof StoreError || isProblem(error, 'busy', 'unavailable'))) throw error;
      this.#options.report?.({ event: 'deferred', during: 'a handler', error: error.message });
    } finally {
      this.runningCount--;
    }
  }

  async #runDispatcher(start: ReaderStart): Promise<void> {
    const { now } = this.faults.scheduler;
    const brokerProcess = this.#idleDispatchers.pop() ?? this.#startProcess();
    // A batch in `start` was locked when it was sent, by a process whose clock may be ahead.
    const sentAt = start.batch?.messages[0]?.sentAt;
    this.#idleSince.set(brokerProcess, sentAt ? Date.parse(sentAt) - 1000 : now);
    await this.#runHandler((broker) => broker.runReader(start, Math.floor(now) + LAMBDA_TIMEOUT_MS), brokerProcess);
    if (brokerProcess.isAlive) this.#idleDispatchers.push(brokerProcess);
  }

  async #invokeTarget(
    dispatcher: BrokerProcess,
    name: string,
    event: string,
    timeoutMs: number,
  ): Promise<TargetOutcome> {
    const { scheduler, random } = this.faults;
    const target = this.targets.get(name);
    await scheduler.sleep(this.faults.sampleLatencyMs('invoke'));
    if (!target || this.faults.shouldInject('throttle')) return { unreachable: 'Missing or not permitted.' };
    const errorFactories = [createThrottleError, createServiceError, createStaleSocketError];
    const invokeError = this.faults.shouldInject('invokeError') ? random.pick(errorFactories)() : undefined;
    if (invokeError && invokeError.name !== 'ServiceException') return toTargetOutcome(invokeError);
    const response = target(event, this.#idleSince.get(dispatcher) ?? 0).then(
      (text): TargetOutcome =>
        this.faults.shouldInject('lostResponse') ? { crashed: 'No response.' } : { response: text },
      (error): TargetOutcome => {
        if (!(error instanceof TargetCrashError)) scheduler.fail(error);
        return { crashed: error.message };
      },
    );
    if (invokeError) return toTargetOutcome(invokeError);
    const outcome = await Promise.race([response, scheduler.sleep(timeoutMs).then(() => ({ crashed: 'Timed out.' }))]);
    this.#idleSince.set(dispatcher, scheduler.now);
    return outcome;
  }
}

/** Thrown by a target on purpose. Any other error fails the run. */
export class TargetCrashError extends Error {}
