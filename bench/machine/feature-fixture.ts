import { equal, ok } from 'node:assert';
import type { AdminApi, Batch, BrokerApi, CatalogDocument, Connection } from '../../src/index.ts';
import type { Action, BeginRequest, ReceiveRequest } from '../../src/protocol/requests.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { createOrderSource } from '../workloads/orders.ts';
import { getPercentile, measureDuration } from './timing.ts';

const XSD = `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="order"><xs:complexType><xs:sequence>
  <xs:element name="line" maxOccurs="unbounded"><xs:complexType>
    <xs:attribute name="id" type="xs:string"/><xs:attribute name="cents" type="xs:int"/>
  </xs:complexType></xs:element></xs:sequence></xs:complexType></xs:element></xs:schema>`;

export const featureCatalog: CatalogDocument = {
  contracts: {
    Features: {
      Note: { sentBy: 'any' },
      Ask: { sentBy: 'initiator', replies: ['Answer'] },
      Answer: { sentBy: 'target' },
      Brief: { sentBy: 'initiator', expiresAfter: 1 },
      Xml: { sentBy: 'initiator', format: 'xml', schema: XSD },
    },
  },
  queues: { To: { targetGroups: 'named' } },
  services: { From: {}, To: { contracts: ['Features'] } },
};

/** Sets up a feature at `size`, checks its result, and returns its duration in ms. */
export type FeatureTimer = (fixture: FeatureFixture, size: number) => Promise<number>;

let conversationCount = 0;

/** The operations that the feature timers are built from. `From` is the initiator and `To` the target. */
export class FeatureFixture {
  readonly connection: Connection;
  readonly api: BrokerApi;
  readonly admin: AdminApi;
  readonly takeOrders = createOrderSource('260B');

  constructor(connection: Connection) {
    this.connection = connection;
    this.api = connection.api;
    this.admin = connection.admin;
  }

  transact(service: 'From' | 'To', ...actions: Action[]): Promise<unknown> {
    return this.api.transact(service, { actions });
  }

  /** `name` is `From`'s handle, and the group of both endpoints. */
  buildBegin(overrides: Partial<BeginRequest> = {}): { name: string; begin: BeginRequest } {
    const name = `conv-${conversationCount++}`;
    return { name, begin: { to: 'To', conversation: name, group: name, targetGroup: name, ...overrides } };
  }

  /** Begins a conversation with `messageCount` messages queued, and returns its name. */
  async beginConversation(messageCount = 0, type = 'Note'): Promise<string> {
    const { name, begin } = this.buildBegin();
    await this.transact('From', { begin });
    for (let sent = 0; sent < messageCount; sent += 100)
      await this.send(name, Math.min(100, messageCount - sent), type);
    return name;
  }

  send(conversation: string, count: number, type = 'Note'): Promise<unknown> {
    const messages = this.takeOrders(count).map((order) => ({ type, body: JSON.stringify(order) }));
    return this.transact('From', { send: { conversation, messages } });
  }

  async receive(queue: 'From' | 'To', request: ReceiveRequest): Promise<Batch> {
    const batch = await this.api.receive(queue, { wait: 20, ...request });
    ok(batch, `No batch was received from ${queue}.`);
    return batch;
  }

  /** Receives and commits until `count` messages of `type` have arrived. */
  async consume(queue: 'From' | 'To', group: string, count: number, type: string): Promise<void> {
    let receivedCount = 0;
    while (receivedCount < count) {
      const { lock, messages } = await this.receive(queue, { group, max: 1000 });
      receivedCount += messages.filter((message) => message.type === type).length;
      await this.api.commit(queue, { lock });
    }
    equal(receivedCount, count);
  }

  /** `To`'s handle for the conversation that is waiting in a group. */
  async getTargetHandle(group: string): Promise<string> {
    const { lock, messages } = await this.receive('To', { group });
    await this.api.rollback('To', { lock });
    return messages[0]?.conversation as string;
  }
}

export const measureMs = async (operation: () => Promise<unknown>): Promise<number> =>
  (await measureDuration(operation)).seconds * 1000;

/** The median of 15 runs, for operations that are quick enough to repeat. */
export async function measureMedianMs(operation: (round: number) => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (const round of createIndexRange(15)) times.push(await measureMs(() => operation(round)));
  return getPercentile(times, 0.5);
}
