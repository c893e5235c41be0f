import type { Scheduler } from '../../test-support/simulated-aws/scheduler.ts';
import type { ProcessServices } from './deployment/broker-process.ts';

/** Prints the events of a run, each with the seconds since its start. */
export class Tracer {
  readonly #scheduler: Scheduler;
  readonly #startedAt: number;
  #processCount = 0;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
    this.#startedAt = scheduler.now;
  }

  log(source: string, ...details: unknown[]): void {
    const text = details
      .map((detail) => (typeof detail === 'string' ? detail : JSON.stringify(detail, abbreviateValue)))
      .join(' ');
    console.log(`${this.#formatElapsedSeconds()} ${source} ${text.replace(/x{100,}/g, 'x…').replaceAll('\\', '')}`);
  }

  /** Logs each call that a process makes to its services, when the response arrives. */
  wrapServices(services: ProcessServices): ProcessServices {
    const source = `p${++this.#processCount}`;
    const traceMethod =
      (name: string, call) =>
      (...args) => {
        const startLabel = `(from ${this.#formatElapsedSeconds()})`;
        const response = call(...args);
        response.then(
          (value) => this.log(source, startLabel, name, args, '->', value ?? 'ok'),
          (error) => this.log(source, startLabel, name, args, '->', error.kind ?? error.message),
        );
        return response;
      };
    const tracePort = (port) => new Proxy(port, { get: (_, name: string) => traceMethod(name, port[name].bind(port)) });
    const { store, blobs, invoker, scheduleEvent } = services;
    return {
      ...services,
      store: tracePort(store),
      blobs: tracePort(blobs),
      invoker: tracePort(invoker),
      scheduleEvent: traceMethod('scheduleEvent', scheduleEvent),
    };
  }

  #formatElapsedSeconds(): string {
    return ((this.#scheduler.now - this.#startedAt) / 1000).toFixed(4);
  }
}

function abbreviateValue(name: string, value) {
  if (name === 'key' && value?.partition) return `${value.partition} ${value.sort}`;
  return name === 'delivery' ? value?.lock : name === 'format' || name === 'calls' ? undefined : value;
}
