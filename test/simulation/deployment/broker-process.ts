import { type Broker, createBroker } from '../../../src/broker/broker.ts';
import type { BrokerOptions, Ports } from '../../../src/ports/ports.ts';
import { StoreError } from '../../../src/ports/store.ts';
import { ParleyError } from '../../../src/protocol/errors.ts';
import type { FaultInjector } from '../../../test-support/simulated-aws/fault-injector.ts';
import { InvalidCallError } from '../../../test-support/simulated-aws/validation.ts';

export type ProcessServices = Pick<
  Ports,
  'store' | 'blobs' | 'invoker' | 'scheduleEvent' | 'report' | 'createPeerClient'
>;
export type ProcessSettings = Omit<BrokerOptions, keyof Ports> & { skewMs?: number };

const createCrashError = () => new ParleyError('unavailable', 'The process crashed.');

/** One process that runs the real broker. After a crash none of its calls returns, and it makes no more. */
export class BrokerProcess {
  readonly broker: Broker;
  readonly settings: ProcessSettings;
  isAlive = true;
  readonly #faults: FaultInjector;
  readonly #pendingRejections = new Set<(error: Error) => void>();
  #outageEndsAt = 0;

  constructor(faults: FaultInjector, services: ProcessServices, settings: ProcessSettings) {
    const { store, blobs, invoker, scheduleEvent, report, createPeerClient } = services;
    const { scheduler, random } = faults;
    const { skewMs = 0, ...options } = settings;
    this.#faults = faults;
    this.settings = settings;
    this.broker = createBroker({
      ...options,
      store: {
        get: (keys) => this.#callPort(() => store.get(keys)),
        query: (...args) => this.#callPort(() => store.query(...args)),
        queryIndex: (...args) => this.#callPort(() => store.queryIndex(...args)),
        write: (change) => this.#callPort(() => store.write(change)),
        transact: (...args) => this.#callPort(() => store.transact(...args)),
        remove: (keys) => this.#callPort(() => store.remove(keys)),
      },
      blobs: {
        put: (id, text) => this.#callPort(() => blobs.put(id, text)),
        get: (id) => this.#callPort(() => blobs.get(id)),
        delete: (id) => this.#callPort(() => blobs.delete(id)),
      },
      invoker: {
        startReader: (start) => this.#callPort(() => invoker.startReader(start)),
        invokeTarget: (...args) => this.#whileAlive(() => invoker.invokeTarget(...args)),
      },
      scheduleEvent: (dueAt, event) => this.#callPort(() => scheduleEvent(dueAt - skewMs, event)),
      createPeerClient: (address) => {
        const api = createPeerClient(address);
        return {
          post: (...args) => this.#callPort(() => api.post(...args)),
          collect: (...args) => this.#callPort(() => api.collect(...args)),
          status: (...args) => this.#callPort(() => api.status(...args)),
        };
      },
      now: () => Math.floor(scheduler.readClock() + skewMs),
      sleep: (ms, signal) => this.#whileAlive(() => scheduler.sleep(ms, signal)),
      random: random.next,
      report,
    });
  }

  /** Runs `operation` in this process. A crash rejects it with `unavailable`, as a broken connection would. */
  execute<T>(operation: (broker: Broker) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (!this.isAlive) throw createCrashError();
      this.#pendingRejections.add(reject);
      operation(this.broker)
        .then(resolve, reject)
        .then(() => this.#pendingRejections.delete(reject));
    });
  }

  crash(): void {
    this.isAlive = false;
    for (const reject of this.#pendingRejections) reject(createCrashError());
  }

  #callPort<T>(call: () => Promise<T>): Promise<T> {
    const { scheduler, random } = this.#faults;
    if (this.#faults.shouldInject('crash')) this.crash();
    if (this.#faults.shouldInject('outage')) this.#outageEndsAt = scheduler.now + random.logUniform(500, 60_000);
    if (scheduler.now < this.#outageEndsAt) {
      return this.#whileAlive(() =>
        scheduler
          .sleep(300)
          .then(() => Promise.reject(new StoreError('unknown', 'No response during a network outage.'))),
      );
    }
    if (!this.#faults.shouldInject('stall')) return this.#whileAlive(call);
    return scheduler.sleep(random.logUniform(100, 30_000)).then(() => this.#whileAlive(call));
  }

  #whileAlive<T>(call: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (!this.isAlive) return;
      call().then(
        (value) => this.isAlive && resolve(value),
        (error) =>
          error instanceof InvalidCallError ? this.#faults.scheduler.fail(error) : this.isAlive && reject(error),
      );
    });
  }
}
