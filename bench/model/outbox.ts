import type { Change, Item, Key } from '../../src/ports/store.ts';
import { addToCounter, type Counter, EMPTY_COUNTER, type Order } from '../workloads/orders.ts';
import { getNextHop, type ServiceName, type SystemUnderTest } from '../workloads/workloads.ts';
import { additionalLatencies, USER_MEGABYTES } from './functions.ts';
import type { SimulatedRegion } from './region.ts';

/** The maximum messages in one SQS request, and in one batch from a FIFO queue to Lambda. */
const MAX_SQS_BATCH = 10;
/** SQS bills a request for each started 64 KB. */
const SQS_REQUEST_BYTES = 64 * 1024;

interface OutboxMessage {
  id: string;
  to: ServiceName;
  group: number;
  order: Order;
}

const buildKey = (kind: string, name: string): Key => ({ table: 'queues', partition: `${kind}#${name}`, sort: '#' });
const buildStateKey = (service: ServiceName, group: number): Key => buildKey('state', `${service}-${group}`);

/**
 * A minimal transactional outbox: one record per message, a stream that relays it to SQS FIFO, and a consumer whose
 * transaction writes the state, any replies and one deduplication record per message. TTL deletes the records for free.
 * It has no index and no message status, and a retried send is delivered twice.
 */
export function createOutboxBaseline(
  region: SimulatedRegion,
  batchSize: number,
  onMessage?: (order: Order) => void,
): SystemUnderTest {
  const { meter, scheduler, random } = region;
  const [senderStore, consumerStore] = [
    meter.wrapStore(region.store, 'sender'),
    meter.wrapStore(region.store, 'consumer'),
  ];
  const queued = new Map<string, OutboxMessage[]>();
  let lastId = 0;
  const createId = (): string => `${++lastId}`.padStart(32, '0');
  const buildPut = (key: Key, value: unknown, expectedVersion: string | null = null): Change => {
    const item: Item = { key, version: createId(), format: 1, data: JSON.stringify(value) };
    return { kind: 'put', key, expectedVersion, item };
  };
  const buildOutboxPut = (to: ServiceName, group: number, order: Order): Change => {
    const id = createId();
    return buildPut(buildKey('outbox', id), { id, to, group, order } satisfies OutboxMessage);
  };
  const countRequests = (component: string, messages: OutboxMessage[]): void =>
    meter.addUsage(component, 'SQS', { fifoRequests: Math.ceil(JSON.stringify(messages).length / SQS_REQUEST_BYTES) });

  async function relay(items: Item[]): Promise<void> {
    const messages = items.map(({ data }): OutboxMessage => JSON.parse(data));
    for (let offset = 0; offset < messages.length; offset += MAX_SQS_BATCH)
      countRequests('relay', messages.slice(offset, offset + MAX_SQS_BATCH));
    await region.simulateLatency(additionalLatencies.sqsSend);
    for (const message of messages) {
      const messageGroupId = `${message.to} ${message.group}`;
      if (!queued.has(messageGroupId))
        scheduler.spawn(random.logNormal(additionalLatencies.fifoToLambda), () => deliver(messageGroupId));
      queued.set(messageGroupId, [...(queued.get(messageGroupId) ?? []), message]);
    }
  }

  async function deliver(messageGroupId: string): Promise<void> {
    const messages = queued.get(messageGroupId)?.splice(0, Math.min(batchSize, MAX_SQS_BATCH)) ?? [];
    countRequests('consumer', messages);
    await region.runInvocation('consumer', USER_MEGABYTES, () => consume(messages));
    meter.addUsage('consumer', 'SQS', { fifoRequests: 1 });
    if (queued.get(messageGroupId)?.length)
      scheduler.spawn(random.logNormal(additionalLatencies.fifoToLambda), () => deliver(messageGroupId));
    else queued.delete(messageGroupId);
  }

  async function consume(messages: OutboxMessage[]): Promise<void> {
    const { to, group } = messages[0] as OutboxMessage;
    const orders = messages.map(({ order }) => order);
    for (const order of orders) onMessage?.(order);
    const [state] = await consumerStore.get([buildStateKey(to, group)]);
    const replies = orders.flatMap((order) => getNextHop(order) ?? []);
    const changes = [
      buildPut(
        buildStateKey(to, group),
        orders.reduce(addToCounter, state ? JSON.parse(state.data) : EMPTY_COUNTER),
        state?.version,
      ),
      ...messages.map(({ id }) => buildPut(buildKey('dedup', id), null)),
      ...replies.map((order) => buildOutboxPut(to === 'Shop' ? 'Till' : 'Shop', group, order)),
    ];
    await consumerStore.transact(changes, createId());
  }

  region.onStream(
    ({ key }) => key.partition.startsWith('outbox#'),
    (items) => region.runInvocation('relay', USER_MEGABYTES, () => relay(items)),
  );
  return {
    // A stream orders only the changes of one item.
    isOrdered: false,
    sleep: region.sleep,
    send(group, orders) {
      const changes = orders.map((order) => buildOutboxPut('Shop', group, order));
      return changes.length === 1 ? senderStore.write(changes[0] as Change) : senderStore.transact(changes, createId());
    },
    getCounter: async (service, group): Promise<Counter | null> =>
      JSON.parse(region.store.tables.get(buildStateKey(service, group))?.data ?? 'null'),
  };
}
