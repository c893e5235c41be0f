import { type Fault, harmfulFaults, harmlessFaults } from '../../../test-support/simulated-aws/fault-injector.ts';
import type { Random } from '../../../test-support/simulated-aws/random.ts';

export const networkFaults = ['partition', 'lostPost', 'lostAck', 'duplicatePost', 'latePost'] as const;
export type NetworkFault = (typeof networkFaults)[number];

/** Stock is spread over two brokers. Each service has a queue of its own name. */
export const servicesByBroker = { a: ['Shop'], b: ['Stock'], c: ['Stock', 'Kiosk'] };
export type BrokerName = keyof typeof servicesByBroker;
export const brokerNames = Object.keys(servicesByBroker) as BrokerName[];

const routes = {
  a: { Stock: ['b', 'c'], Kiosk: ['c'] },
  b: { Shop: ['a'], Kiosk: ['c'] },
  c: { Shop: ['a'] },
};

/**
 * Broker, initiator and target of each possible begin. `c` rejects b's Stock, to which it has no route. Kiosk to Stock
 * is local.
 */
export const conversationRoutes = [
  ['a', 'Shop', 'Stock'],
  ['a', 'Shop', 'Stock'],
  ['a', 'Shop', 'Kiosk'],
  ['b', 'Stock', 'Shop'],
  ['c', 'Kiosk', 'Shop'],
  ['b', 'Stock', 'Kiosk'],
  ['c', 'Kiosk', 'Stock'],
] as const;

const features = [
  'ends',
  'fireAndForget',
  'expiry',
  'replies',
  'lifetimes',
  'unhandled',
  'largeBodies',
  'newType',
] as const;
const MAX_FAULT_RATES: Partial<Record<Fault, number>> = { crash: 0.01, outage: 0.002, stall: 0.02, throttle: 0.05 };

export type Plan = ReturnType<typeof createRandomPlan>;

function createRandomPlan(random: Random) {
  const featureProbability = random.uniform(0.2, 0.8);
  const pickRates = <T extends string>(faults: readonly T[], probability: number) =>
    Object.fromEntries(
      faults
        .filter(() => random.chance(probability))
        .map((fault) => [fault, (MAX_FAULT_RATES[fault as Fault] ?? 0.3) * random.logUniform(0.1, 1)]),
    );
  return {
    uses: Object.fromEntries(features.map((name) => [name, random.chance(featureProbability)])),
    rates: pickRates([...harmlessFaults, ...harmfulFaults], 0.3),
    networkRates: pickRates(networkFaults, 0.55),
    hasErraticLatency: random.chance(0.6),
    paceMs: random.logUniform(100, 4000),
    conversationCount: random.int(1, 3),
    /** Whether `c` has no URL, and so polls its peers. */
    isCPolling: random.chance(0.5),
    restoredBroker: random.chance(0.35) ? random.pick(brokerNames) : undefined,
    /** Whether the backup precedes the conversations and the restore follows them. */
    restoresOldBackup: false,
    largeBodyRate: 0.1,
    processCount: random.int(1, 2),
    reuseRecords: random.pick([0, 0.5, 1]),
    deadlineSeconds: Math.ceil(random.logUniform(1, 8)),
  };
}

/** A fifth of the seeds combine conditions that independent choices seldom do. */
export function createPlan(random: Random): Plan {
  const plan = createRandomPlan(random);
  if (!random.chance(0.2)) return plan;
  if (random.chance(0.3)) {
    const uses = { ...plan.uses, largeBodies: true, unhandled: true, expiry: true };
    return {
      ...plan,
      uses,
      largeBodyRate: 0.6,
      conversationCount: 3,
      deadlineSeconds: 1,
      rates: { lateWrite: 0.3 },
      restoredBroker: undefined,
    };
  }
  const uses = { ...plan.uses, fireAndForget: true, ends: true };
  return {
    ...plan,
    uses,
    rates: {},
    conversationCount: 3,
    restoredBroker: random.pick(brokerNames),
    restoresOldBackup: true,
  };
}

export function buildCatalog({ isCPolling, deadlineSeconds }: Plan, name: BrokerName) {
  const buildPeerDefinition = (peer: BrokerName) =>
    isCPolling && peer === 'c' ? {} : { url: `https://${peer}.test`, collect: isCPolling && name === 'c' };
  return {
    contracts: {
      Test: {
        Note: { sentBy: 'any' },
        Offer: { sentBy: 'any', expiresAfter: deadlineSeconds },
        Ask: { sentBy: 'any', replies: ['Answer'], replyWithin: deadlineSeconds },
        Answer: { sentBy: 'any' },
        // Only `a` has this type, as if it were upgraded first. The other brokers reject it.
        ...(name === 'a' && { Added: { sentBy: 'any' } }),
      },
    },
    queues: Object.fromEntries(servicesByBroker[name].map((service) => [service, { shards: 1 }])),
    services: Object.fromEntries(servicesByBroker[name].map((service) => [service, { contracts: ['Test'] }])),
    peers: Object.fromEntries(
      brokerNames.filter((peer) => peer !== name).map((peer) => [peer, buildPeerDefinition(peer)]),
    ),
    routes: routes[name],
  };
}
