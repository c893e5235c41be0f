import * as z from 'zod';
import type { BatchResult } from '../../src/consumer/drain.ts';
import { type Batch, catalogOf, contract, type Served, serve, service } from '../../src/index.ts';
import { addToCounter, EMPTY_COUNTER, type Order } from './orders.ts';
import { getNextHop, type ServiceName } from './workloads.ts';

const orderSchema = z.object({
  id: z.string(),
  placedAt: z.string(),
  customer: z.object({ name: z.string(), email: z.string(), city: z.string() }),
  cents: z.int().min(0),
  lines: z.array(z.object({ sku: z.string(), item: z.string(), count: z.int().min(1), cents: z.int() })),
  hops: z.int().optional(),
});
const stateSchema = z.object({ count: z.int(), cents: z.int(), digest: z.int() }).default(EMPTY_COUNTER);

export const ordering = contract('Ordering', { Order: { sentBy: 'any', body: orderSchema } });
export const shop = service('Shop', { accepts: [ordering], targetGroups: 'named' });
export const till = service('Till', { initiates: [ordering] });
export const catalog = catalogOf([shop, till]);

export const toGroupName = (group: number): string => `group-${group}`;

/** The handler, written with the library. `onMessage` is called at the start of each invocation. */
export function createHandler(serviceName: ServiceName, onMessage?: (order: Order, group: string) => void): Served {
  return serve((serviceName === 'Shop' ? shop : till) as typeof shop, {
    state: stateSchema,
    Order({ body }, ctx) {
      onMessage?.(body, ctx.group);
      ctx.state = addToCounter(ctx.state, body);
      const reply = getNextHop(body);
      if (reply) ctx.reply('Order', reply);
    },
  });
}

/** The same handler, as a program with no library would write it. A group's batch is from one conversation. */
export async function handleBatchWithoutLibrary({ state, messages }: Batch): Promise<BatchResult> {
  const orders = messages.map(({ body }): Order => JSON.parse(body));
  const replies = orders.flatMap((order) => getNextHop(order) ?? []).map((order) => ({ body: JSON.stringify(order) }));
  const send = { conversation: messages[0]?.conversation as string, messages: replies };
  const counter = orders.reduce(addToCounter, JSON.parse(state) ?? EMPTY_COUNTER);
  return { decision: { state: JSON.stringify(counter), actions: replies.length > 0 ? [{ send }] : [] } };
}
