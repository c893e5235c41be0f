import type { BrokerEvent } from '../../src/ports/events.ts';
import { awsLatencies, erraticLatencies, FaultInjector } from '../../test-support/simulated-aws/fault-injector.ts';
import type { Random } from '../../test-support/simulated-aws/random.ts';
import { Scheduler } from '../../test-support/simulated-aws/scheduler.ts';
import { SimulatedDeployment } from './deployment/deployment.ts';
import type { Plan } from './plan.ts';
import { Tracer } from './tracer.ts';

export const MAX_EVENTS = 1_000_000;
/**
 * Matches the errors that an injected fault can cause. The broker only logs errors in post-commit work, so any other
 * must fail the run.
 */
export const FAULT_ERROR_PATTERN =
  /throttl|no (definitive )?response|no final result|not respond|unprocessed|process crashed|the lock (is not held|expired)/i;

/** A slow transaction also blocks the writers of its items, and shows its readers half of its changes. */
export function isCausedByFault(error: string, { injectedCounts }: FaultInjector): boolean {
  return FAULT_ERROR_PATTERN.test(error) || (injectedCounts.slowTransaction > 0 && error.includes('Too many callers'));
}

/** The number of times that each fault was injected and each event occurred, by name. */
export type EventCounts = Record<string, number>;

/** One broker on its own virtual clock, with the run's tracer and event counts. */
export interface SimulationFixture {
  deployment: SimulatedDeployment;
  tracer: Tracer | undefined;
  countEvent(name: string): void;
  getCounts(): EventCounts;
}

export function createSimulationFixture(
  plan: Pick<Plan, 'hasErraticLatency' | 'processCount' | 'skewMs' | 'reuseRecords'>,
  random: Random,
  { trace, onEvent }: { trace: boolean; onEvent?(event: BrokerEvent): void },
): SimulationFixture {
  const scheduler = new Scheduler();
  const faults = new FaultInjector(scheduler, random, plan.hasErraticLatency ? erraticLatencies : awsLatencies);
  const tracer = trace ? new Tracer(scheduler) : undefined;
  const counts: EventCounts = {};
  const countEvent = (name: string) => {
    counts[name] = (counts[name] ?? 0) + 1;
  };
  const deployment = new SimulatedDeployment(faults, {
    processCount: plan.processCount,
    createSettings: () => ({
      skewMs: Math.round(random.uniform(-plan.skewMs, plan.skewMs)),
      reuseRecords: random.chance(plan.reuseRecords),
      startsReaders: random.chance(0.5),
      lingerMs: random.pick([0, 0, 200]),
    }),
    report(event) {
      tracer?.log('broker', event);
      countEvent(event.event);
      onEvent?.(event);
      if ('during' in event && !isCausedByFault(event.error, faults))
        scheduler.fail(new Error(`During ${event.during}: ${event.error}`));
    },
    wrapServices: tracer && ((services) => tracer.wrapServices(services)),
  });
  tracer?.log('plan', plan);
  return { deployment, tracer, countEvent, getCounts: () => ({ ...counts, ...faults.injectedCounts }) };
}
