import { toTargetOutcome } from '../../src/adapters/lambda/invoke-errors.ts';
import { type Broker, createBroker } from '../../src/broker/broker.ts';
import type { Runtime } from '../../src/client/calls/runtime.ts';
import { createConnection } from '../../src/client/connection.ts';
import { sendWithRetries } from '../../src/http/client/retry.ts';
import { parseErrorResponse } from '../../src/http/error-responses.ts';
import { brokerRoutes } from '../../src/http/routes/broker-routes.ts';
import { isRepeatable } from '../../src/http/routes/route.ts';
import type { BrokerApi, Connection, Served } from '../../src/index.ts';
import type { BrokerEvent } from '../../src/ports/events.ts';
import type { TargetOutcome } from '../../src/ports/invoker.ts';
import type { Ports } from '../../src/ports/ports.ts';
import type { ScheduledEvent } from '../../src/ports/scheduler.ts';
import type { TransactOptions } from '../../src/protocol/broker-api.ts';
import { getErrorMessage, isTransient } from '../../src/protocol/errors.ts';
import { InvokeError } from '../../test-support/simulated-aws/lambda.ts';
import type { BenchmarkEnvironment, InterfaceName } from '../workloads/parley.ts';
import { createHandler } from '../workloads/services.ts';
import {
  additionalLatencies,
  type BrokerSettings,
  directSettings,
  functionConfigs,
  latencies,
  USER_MEGABYTES,
} from './functions.ts';
import { SimulatedRegion } from './region.ts';

const LAMBDA_TIMEOUT_MS = 15 * 60_000;
const SWEEP_INTERVAL_MS = 60_000;
const SEND_METHODS: (keyof BrokerApi)[] = ['transact', 'conversation', 'status'];
/** The stream mapping's `maxRecordAge`. */
const MAX_RECORD_AGE_MS = 120_000;
/** Lambda's retries of a throttled SQS batch have no documented schedule, so only this redelivery is modelled. */
const VISIBILITY_TIMEOUT_MS = 150_000;

/** The real broker, deployed in a modelled region. As on Lambda, a process serves one invocation at a time. */
export class ModelledDeployment extends SimulatedRegion {
  /** The users' functions, by name. */
  readonly targets = new Map<string, Served>();
  /** Not metered. */
  readonly observer = createConnection(this.#createBroker(undefined, {}));
  /** By default, an `error` event fails the run. */
  onEvent = (event: BrokerEvent): void => {
    if (event.event === 'error') this.scheduler.fail(new Error(`${event.during}: ${event.error}`));
  };
  /** The error, if any, that replaces the response of a target that has been started. */
  getResponseFault: () => InvokeError | undefined = () => undefined;
  readonly #warmBrokers = new Map<string, Broker[]>();
  #lastId = 0;
  readonly #runtime: Runtime = {
    now: this.now,
    sleep: this.sleep,
    // As long as a UUID, since keys and handles are stored.
    newId: () => String(++this.#lastId).padStart(36, '0'),
  };

  constructor(seed?: number) {
    super(seed);
    this.onStream(
      ({ activationMarker }) => activationMarker !== undefined,
      (items) => {
        const records = items.map(({ activationMarker = '', key }) => ({ queue: activationMarker, key }));
        // A stream's retry schedule is not documented, and is assumed to be that of an event.
        return this.lambda.retryEvent(
          () => this.#handleEvent('activate', (broker) => broker.activateQueues(records)),
          MAX_RECORD_AGE_MS,
        );
      },
    );
  }

  runSweep(): Promise<void> {
    return this.lambda.retryEvent(() => this.#handleEvent('clock', (broker) => broker.runSweep()));
  }

  sweepEveryMinute(delayMs = this.random.uniform(0, SWEEP_INTERVAL_MS)): void {
    this.scheduler.spawn(delayMs, () => {
      this.sweepEveryMinute(SWEEP_INTERVAL_MS);
      return this.runSweep();
    });
  }

  /** A client in a process of its own, with direct access. */
  connectDirect(component: string): Connection {
    return createConnection(this.#createBroker(component, directSettings), { runtime: this.#runtime });
  }

  /** A client of API Gateway. */
  connectGateway(): Connection {
    const retryTiming = { sleep: this.sleep, random: this.random.next };
    const methods = Object.entries(brokerRoutes).map(([method, route]) => {
      const call = (...args: unknown[]): Promise<unknown> => {
        const options = (args[route.args.indexOf('options')] ?? {}) as TransactOptions;
        const send = (): Promise<unknown> => this.#callGateway(method as keyof BrokerApi, args);
        return sendWithRetries(send, { ...options, repeatable: isRepeatable(route, options) }, retryTiming);
      };
      return [method, call];
    });
    const api = Object.fromEntries(methods) as BrokerApi;
    return createConnection({ api, admin: this.observer.admin }, { runtime: this.#runtime, usesShortPolls: true });
  }

  createEnvironment(interfaceName: InterfaceName): BenchmarkEnvironment {
    return {
      observer: this.observer,
      sleep: this.sleep,
      connect: (role) => (interfaceName === 'direct' ? this.connectDirect(role) : this.connectGateway()),
      activate: (service, options) => this.activate(service, createHandler(service), options),
    };
  }

  activate(
    queue: string,
    handler: Served,
    options: { max?: number; maxReaders?: number; mode?: 'push' | 'pull' },
  ): Promise<void> {
    this.targets.set(queue, handler);
    return this.observer.admin.setActivation(queue, { target: queue, ...options });
  }

  async #callGateway(method: keyof BrokerApi, args: unknown[]): Promise<unknown> {
    const name = SEND_METHODS.includes(method) ? 'send' : 'receive';
    this.meter.addUsage(name, 'API Gateway', { gatewayRequests: 1 });
    try {
      return await this.#simulateRoundTrip(() =>
        this.#invokeFunction(name, ({ api }) => Reflect.apply(api[method], api, args)),
      );
    } catch (error) {
      throw error instanceof InvokeError ? parseErrorResponse(500, '{"message":"Internal server error"}') : error;
    }
  }

  #invokeFunction<T>(name: keyof typeof functionConfigs, handler: (broker: Broker) => Promise<T>): Promise<T> {
    const { megabytes, settings } = functionConfigs[name];
    const warmBrokers = this.#warmBrokers.get(name) ?? [];
    this.#warmBrokers.set(name, warmBrokers);
    return this.runInvocation(name, megabytes, () => {
      const broker = warmBrokers.pop() ?? this.#createBroker(name, settings);
      return handler(broker).finally(() => warmBrokers.push(broker));
    });
  }

  /** An event whose handler fails with a transient storage error is not retried. */
  #handleEvent(name: keyof typeof functionConfigs, handler: (broker: Broker) => Promise<void>): Promise<void> {
    return this.#invokeFunction(name, handler).catch((error: unknown) => {
      if (!isTransient(error)) throw error;
      this.onEvent({ event: 'error', during: name, error: getErrorMessage(error) });
    });
  }

  #deliverScheduledEvent(delayMs: number, scheduledEvent: ScheduledEvent): void {
    const redeliver = (error: unknown): void => {
      if (!(error instanceof InvokeError)) throw error;
      this.#deliverScheduledEvent(VISIBILITY_TIMEOUT_MS, scheduledEvent);
    };
    this.scheduler.spawn(delayMs, () =>
      this.#handleEvent('clock', (broker) => broker.handleScheduledEvent(scheduledEvent)).catch(redeliver),
    );
  }

  async #simulateRoundTrip<T>(handler: () => Promise<T>): Promise<T> {
    const oneWayMs = this.random.logNormal(additionalLatencies.call) / 2;
    await this.sleep(oneWayMs);
    return handler().finally(() => this.sleep(oneWayMs));
  }

  #invokeTarget(name: string, event: string): Promise<TargetOutcome> {
    const handler = this.targets.get(name) as Served;
    const runHandler = async (): Promise<TargetOutcome> => ({
      response: JSON.stringify((await handler(JSON.parse(event))) ?? null),
    });
    const invoke = async (): Promise<TargetOutcome> => {
      const invocation = this.runInvocation('handler', USER_MEGABYTES, runHandler);
      const fault = this.getResponseFault();
      if (!fault) return invocation;
      invocation.catch(() => {});
      throw fault;
    };
    return this.#simulateRoundTrip(invoke).catch((error: unknown) => {
      // A pull target throws when the storage is throttled.
      if (isTransient(error)) return { crashed: getErrorMessage(error) };
      if (!(error instanceof InvokeError)) this.scheduler.fail(error);
      return toTargetOutcome(error);
    });
  }

  #createBroker(component: string | undefined, settings: BrokerSettings): Broker {
    const { scheduler, random, meter } = this;
    const ports: Ports = {
      store: component ? meter.wrapStore(this.store, component) : this.store,
      blobs: component ? meter.wrapBlobStore(this.blobs, component) : this.blobs,
      invoker: {
        startReader: (start) => {
          const runReader = (broker: Broker): Promise<void> =>
            broker.runReader(start, Math.floor(this.now()) + LAMBDA_TIMEOUT_MS);
          const deliver = (): Promise<void> => this.lambda.retryEvent(() => this.#handleEvent('courier', runReader));
          scheduler.spawn(random.logNormal(latencies.invoke), deliver);
          return this.simulateLatency(additionalLatencies.call);
        },
        invokeTarget: (name, event) => this.#invokeTarget(name, event),
      },
      scheduleEvent: (dueAt, scheduledEvent) => {
        // A message is sent, received and deleted, and its delay is in whole seconds.
        meter.addUsage(component ?? 'clock', 'SQS', { sqsRequests: 3 });
        const delayMs = Math.max(0, Math.ceil((dueAt - this.now()) / 1000)) * 1000;
        this.#deliverScheduledEvent(delayMs + random.logNormal(latencies.scheduledEvent), scheduledEvent);
        return this.simulateLatency(additionalLatencies.sqsSend);
      },
      now: () => Math.floor(this.now()),
      sleep: this.sleep,
      random: random.next,
      report: (event) => this.onEvent(event),
    };
    return createBroker({ ...ports, ...settings });
  }
}
