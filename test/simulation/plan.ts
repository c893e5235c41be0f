import { type Fault, harmfulFaults, harmlessFaults } from '../../test-support/simulated-aws/fault-injector.ts';
import type { Random } from '../../test-support/simulated-aws/random.ts';

export const features = [
  'ends',
  'fireAndForget',
  'transactions',
  'idempotencyKeys',
  'groups',
  'state',
  'priorities',
  'batches',
  'partialCommits',
  'failures',
  'poison',
  'lockExpiries',
  'timers',
  'lifetimes',
  'expiry',
  'replies',
  'moves',
  'unhandled',
  'largeBodies',
  'userWrites',
  'filteredReceives',
  'operator',
  'forbidden',
] as const;

export type Feature = (typeof features)[number];
export type Plan = ReturnType<typeof createRandomPlan>;

/** Any two clocks differ by less than twice this. */
export const MAX_SKEW_MS = 499;

const MAX_FAULT_RATES: Partial<Record<Fault, number>> = {
  crash: 0.02,
  outage: 0.004,
  stall: 0.02,
  throttle: 0.1,
  slowTransaction: 0.1,
};
const getMaxFaultRate = (fault: Fault) => MAX_FAULT_RATES[fault] ?? 0.4;

export function pickFaultRates(random: Random, isHarmless: boolean): Partial<Record<Fault, number>> {
  const faults = [...harmlessFaults, ...(isHarmless ? [] : harmfulFaults)].filter(() => random.chance(0.4));
  return Object.fromEntries(faults.map((fault) => [fault, getMaxFaultRate(fault) * random.logUniform(0.05, 1)]));
}

/**
 * The configuration of one seed. Each enables only some features and faults: a few at a high rate reach states that all
 * of them together would mask.
 */
function createRandomPlan(random: Random) {
  const featureProbability = random.uniform(0.15, 0.7);
  const uses = Object.fromEntries(features.map((name) => [name, random.chance(featureProbability)])) as Record<
    Feature,
    boolean
  >;
  /** A lossless run has no harmful fault, so none of its messages may depend on the sweep. */
  const isLossless = random.chance(0.25);
  /** The typical interval between two actions of a sender or a reader. */
  const paceMs = random.logUniform(10, isLossless || random.chance(0.5) ? 500 : 20_000);
  const pickDeadlineSeconds = () => Math.ceil(random.logUniform(1, 2 + paceMs / 100));

  // Each service has a queue of the same name.
  const services = ['Shop', 'Stock', 'Bank'].slice(0, random.pick([1, 2, 2, 2, 3]));
  const createQueuePlan = () => ({
    reader: random.pick(['poll', 'poll', 'push', 'pull'] as const),
    readerCount: random.int(1, 3),
    hasNamedGroups: uses.groups && random.chance(0.7),
    maxAttempts: random.int(2, 4),
    onPoison: random.pick(['quarantine', 'quarantine', 'end'] as const),
    retention: random.chance(0.1) ? '1h' : undefined,
    shards: random.pick([1, 1, 2]),
  });

  return {
    uses,
    isLossless,
    rates: pickFaultRates(random, isLossless),
    hasErraticLatency: random.chance(0.6),
    paceMs,
    services,
    queues: Object.fromEntries(services.map((name) => [name, createQueuePlan()])),
    senderCount: random.int(1, 3),
    callsPerSender: random.int(2, 6),
    groups: ['red', 'grün 🎭'].slice(0, random.int(1, 2)),
    processCount: random.int(1, 3),
    skewMs: random.pick([0, MAX_SKEW_MS]),
    reuseRecords: random.pick([0, 0.5, 1]),
    commitReceipts: random.chance(0.5),
    expiresAfter: pickDeadlineSeconds(),
    replyWithin: pickDeadlineSeconds(),
    asksExpire: uses.expiry && random.chance(0.5),
    /** Applied while the senders are running. */
    dueShards: random.chance(0.1) ? 6 : undefined,
  };
}

/** One seed in eight has many readers and calls on one queue, so that ends, timers and lock expiries overlap. */
export function createPlan(random: Random): Plan {
  const plan = createRandomPlan(random);
  if (!random.chance(1 / 8)) return plan;
  return {
    ...plan,
    uses: { ...plan.uses, lockExpiries: true, timers: true, ends: true, fireAndForget: false, lifetimes: false },
    services: ['Shop'],
    queues: { Shop: { ...plan.queues.Shop, reader: 'poll', readerCount: 3 } },
    paceMs: 400,
    senderCount: 3,
    callsPerSender: 14,
    skewMs: MAX_SKEW_MS,
  };
}

export function buildCatalog({ services, queues, uses, expiresAfter, replyWithin, asksExpire }: Plan) {
  const buildQueueDefinition = (name: string) => {
    const { reader, readerCount, hasNamedGroups, ...options } = queues[name];
    const activation = { target: name, mode: reader, maxReaders: readerCount, max: uses.batches ? 4 : 1, timeout: 5 };
    return {
      ...options,
      targetGroups: hasNamedGroups ? 'named' : 'none',
      activation: reader === 'poll' ? undefined : activation,
    };
  };
  return {
    contracts: {
      Test: {
        Note: { sentBy: 'any' },
        Offer: { sentBy: 'any', expiresAfter },
        Ask: { sentBy: 'any', replies: ['Answer'], replyWithin, expiresAfter: asksExpire ? expiresAfter : undefined },
        Answer: { sentBy: 'any' },
        Ack: { sentBy: 'target', format: 'empty' },
      },
    },
    queues: Object.fromEntries(services.map((name) => [name, buildQueueDefinition(name)])),
    services: Object.fromEntries(services.map((name) => [name, { contracts: ['Test'] }])),
  };
}
