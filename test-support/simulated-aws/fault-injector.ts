import type { Random } from './random.ts';
import type { Scheduler } from './scheduler.ts';

/** A median and a 99th percentile, in ms. */
export type Latency = readonly [number, number];
export type Latencies = Record<
  'read' | 'write' | 'transaction' | 'blob' | 'stream' | 'scheduledEvent' | 'invoke',
  Latency
>;

/** Third parties' measurements of AWS, except `read`, `blob` and `invoke`, which are estimates. */
export const awsLatencies: Latencies = {
  read: [5, 12],
  write: [7.6, 16],
  transaction: [25, 93],
  blob: [30, 150],
  stream: [213, 552],
  scheduledEvent: [16, 105],
  invoke: [40, 200],
};

/** Wide, overlapping distributions, so that calls can complete in any order. */
export const erraticLatencies: Latencies = {
  read: [4, 120],
  write: [5, 120],
  transaction: [10, 150],
  blob: [10, 200],
  stream: [20, 600],
  scheduledEvent: [10, 300],
  invoke: [10, 300],
};

/** These lose no request or event, so the broker must deliver everything without its sweep. */
export const harmlessFaults = [
  /** A Query returns fewer items than its limit. */
  'shortPage',
  /** A Query or a batch read sees its items at different moments. */
  'tornRead',
  /** A stream record, scheduled event or invocation arrives twice. */
  'duplicateEvent',
] as const;

export const harmfulFaults = [
  /**
   * A call is throttled, or conflicts with an external transaction. Conflicts between the broker's own need no
   * injection.
   */
  'throttle',
  /** One process cannot reach any service for several seconds. */
  'outage',
  'lostRequest',
  /** A transaction gets a 500 response, and locks its items for 5 s before it applies. */
  'slowTransaction',
  /** Lambda throttles a target, or responds with 500 while it runs, or the connection to Lambda is stale. */
  'invokeError',
  /** A write applies, and its response is lost. */
  'lostResponse',
  /** A write applies seconds after its caller timed out. */
  'lateWrite',
  /** A process freezes for seconds between two calls. */
  'stall',
  'crash',
  /** An index entry is seconds or minutes behind its item. */
  'indexLag',
  'lostEvent',
  'lateEvent',
] as const;

export type Fault = (typeof harmlessFaults)[number] | (typeof harmfulFaults)[number];

/**
 * The current latencies and fault rates. All simulated services share one instance, so that the faults stop together.
 */
export class FaultInjector {
  readonly scheduler: Scheduler;
  readonly random: Random;
  latencies: Latencies;
  /** The probability of each fault at each injection point. */
  rates: Partial<Record<Fault, number>> = {};
  readonly injectedCounts: Partial<Record<Fault | 'overlap', number>> = {};

  constructor(scheduler: Scheduler, random: Random, latencies: Latencies = awsLatencies) {
    this.scheduler = scheduler;
    this.random = random;
    this.latencies = latencies;
  }

  shouldInject(fault: Fault): boolean {
    if (!this.random.chance(this.rates[fault] ?? 0)) return false;
    this.countFault(fault);
    return true;
  }

  countFault(fault: Fault | 'overlap'): void {
    this.injectedCounts[fault] = (this.injectedCounts[fault] ?? 0) + 1;
  }

  sampleLatencyMs(kind: keyof Latencies): number {
    return this.random.logNormal(this.latencies[kind]);
  }
}
