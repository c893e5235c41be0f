import { paginateScan } from '@aws-sdk/client-dynamodb';
import { onTestFinished } from 'vitest';
import { attributes } from '../src/adapters/dynamodb/tables.ts';
import { tableNames } from '../src/hosts/embedded/storage/open-storage.ts';
import { type Connection, connect } from '../src/index.ts';
import type { BrokerEvent } from '../src/ports/events.ts';
import { type TestKit, type TestKitOptions, testKit } from '../src/testing.ts';

/** Starts a test kit that is closed when the current test ends. */
export async function startTestKit(options?: TestKitOptions): Promise<TestKit> {
  const kit = await testKit(options);
  onTestFinished(() => kit.close());
  return kit;
}

/** The two ways to connect to a kit, as a table for `describe.each`. */
export const CONNECTION_KINDS: [name: string, connectTo: (kit: TestKit) => Connection][] = [
  ['over HTTP', (kit) => connect({ url: kit.url })],
  ['direct', (kit) => kit.connection],
];

/** Returns the reported events that have one of `names`, in order. */
export function getEvents(source: { events: readonly BrokerEvent[] }, ...names: BrokerEvent['event'][]): BrokerEvent[] {
  return source.events.filter(({ event }) => names.includes(event));
}

/** Lists the sorted keys, as "partition sort", of the conversation and queue records whose TTL has not passed. */
export async function listRecordKeys(kit: TestKit): Promise<string[]> {
  const keys: string[] = [];
  for (const TableName of [tableNames.conversations, tableNames.queues]) {
    for await (const { Items = [] } of paginateScan({ client: kit.dynamodb }, { TableName })) {
      const liveItems = Items.filter((item) => !(Number(item[attributes.ttl]?.N) * 1000 <= kit.now()));
      keys.push(...liveItems.map((item) => `${item[attributes.partition]?.S} ${item[attributes.sort]?.S}`));
    }
  }
  return keys.sort();
}
