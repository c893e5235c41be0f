import { Random } from '../../test-support/simulated-aws/random.ts';

export interface Order {
  id: string;
  placedAt: string;
  customer: { name: string; email: string; city: string };
  cents: number;
  lines: { sku: string; item: string; count: number; cents: number }[];
  /** In the ping-pong workload: the number of hops that remain. */
  hops?: number;
}

export const bodySizes = { '260B': 260, '10KB': 10_000, '1MB': 1_000_000 } as const;
export type BodySize = keyof typeof bodySizes;

const firstNames = 'Ada Bo Chidi Dagny Emeka Farah Goran Hana Ines Jun Kofi Leila Mateo Noor Olga Priya'.split(' ');
const lastNames = 'Abara Berg Costa Dufour Eze Fischer Gill Haddad Ito Jansen Kim Lopez Moreau Novak Osei'.split(' ');
const cities = 'Accra Bergen Cork Durban Fukuoka Graz Hobart Izmir Lima Nantes Osaka Porto Quito Turku'.split(' ');
const finishes = 'oak steel linen amber slate wool copper matte woven glazed folding round'.split(' ');
const products = 'lamp chair mug shelf kettle rug clock vase stool tray mirror basket hook bowl'.split(' ');
const POOL_BYTES = 4_000_000;

function generateOrder(random: Random, bytes: number): Order {
  const generateHex = (digits: number): string =>
    Array.from({ length: digits }, () => random.int(0, 15).toString(16)).join('');
  const [firstName, lastName] = [random.pick(firstNames), random.pick(lastNames)];
  const order: Order = {
    id: [8, 4, 4, 4, 12].map(generateHex).join('-'),
    placedAt: new Date(Date.UTC(2027, 0, 1) + random.int(0, 3e9)).toISOString(),
    customer: {
      name: `${firstName} ${lastName}`,
      email: `${firstName}.${lastName}${random.int(1, 999)}@example.com`.toLowerCase(),
      city: random.pick(cities),
    },
    cents: 0,
    lines: [],
  };
  for (let length = JSON.stringify(order).length; length < bytes - 30;) {
    const item = `${random.pick(finishes)} ${random.pick(products)}`;
    const line = { sku: generateHex(8).toUpperCase(), item, count: random.int(1, 9), cents: random.int(99, 40_000) };
    order.lines.push(line);
    order.cents += line.count * line.cents;
    length += JSON.stringify(line).length + 1;
  }
  return order;
}

const pools = new Map<BodySize, Order[]>();

/**
 * Returns a source of seeded, pregenerated orders of about `size`. A batch has no duplicates, which would inflate
 * compression.
 */
export function createOrderSource(size: BodySize): (count: number) => Order[] {
  const random = new Random(bodySizes[size]);
  const length = Math.min(4001, POOL_BYTES / bodySizes[size]);
  const pool = pools.get(size) ?? Array.from({ length }, () => generateOrder(random, bodySizes[size]));
  pools.set(size, pool);
  let nextIndex = 0;
  return (count) => Array.from({ length: count }, () => pool[nextIndex++ % pool.length] as Order);
}

/** A group's state. `digest` depends on the order in which the messages were processed. */
export interface Counter {
  count: number;
  cents: number;
  digest: number;
}

export const EMPTY_COUNTER: Counter = { count: 0, cents: 0, digest: 0 };

export function addToCounter({ count, cents, digest }: Counter, order: Pick<Order, 'cents'>): Counter {
  return { count: count + 1, cents: cents + order.cents, digest: (digest * 31 + order.cents) % 2_147_483_647 };
}
