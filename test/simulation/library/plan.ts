import type { Random } from '../../../test-support/simulated-aws/random.ts';
import { MAX_SKEW_MS, pickFaultRates } from '../plan.ts';

/** Faults between the library and the broker. */
export const clientFaults = [
  'lostCall',
  'lateCall',
  'lostCallResponse',
  'lateCallResponse',
  'gatewayError',
  'clientCrash',
] as const;
export type ClientFault = (typeof clientFaults)[number];

const features = ['slowHandlers', 'throwingHandlers', 'hangingHandlers', 'aborts', 'largeBodies'] as const;
export type Feature = (typeof features)[number];

const workloads = ['requests', 'requests', 'requests', 'requests', 'jobs', 'jobs', 'outage'] as const;

export type Plan = ReturnType<typeof createPlan>;

export function createPlan(random: Random) {
  const workload = random.pick(workloads);
  const isOutage = workload === 'outage';
  /** Nothing is lost and no process crashes, so the checks of exact counts and of latency apply. */
  const isFaultFree = random.chance(isOutage ? 0.7 : 0.35);
  const enabledFaults = isFaultFree ? [] : clientFaults.filter(() => random.chance(0.6));
  const discardsPoison = !isOutage && random.chance(workload === 'jobs' ? 0.6 : 0.15);
  return {
    workload,
    isFaultFree,
    uses: Object.fromEntries(features.map((name) => [name, !isOutage && random.chance(0.4)])),
    rates: pickFaultRates(random, isFaultFree || random.chance(0.3)),
    clientRates: Object.fromEntries(enabledFaults.map((fault) => [fault, random.logUniform(0.02, 0.2)])),
    hasErraticLatency: random.chance(0.6),
    paceMs: random.logUniform(20, 2000),
    processCount: random.int(1, 3),
    skewMs: random.pick([0, MAX_SKEW_MS]),
    reuseRecords: random.pick([0, 0.5, 1]),
    /** True for the embedded host and direct access. Behind API Gateway the broker never learns of an abort. */
    forwardsAborts: random.chance(0.5),
    transportRetries: random.pick([0, undefined]),
    usesShortPolls: random.chance(0.3),
    callerCount: random.int(2, 4),
    callsPerCaller: random.int(1, 4),
    servesInitiatorQueue: workload === 'requests' && random.chance(0.4),
    replyWithin: random.chance(0.25) ? random.int(1, 3) : undefined,
    serverQueue: discardsPoison
      ? ({ maxAttempts: 1, onPoison: 'end' } as const)
      : ({ maxAttempts: random.int(2, 3), onPoison: 'quarantine' } as const),
    workerCount: random.int(1, 2),
    onError: random.pick(['returns', 'throws', 'rejects'] as const),
  };
}
