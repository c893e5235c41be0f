// An exchange between two brokers, which the capture runs and the tests replay. `east` makes every HTTP call: it sends
// to `west` and polls it. Steps are matched with their recordings by name, so their names cannot change.

import type { Clock } from '../../src/hosts/embedded/clock.ts';
import type { Host, HostOptions } from '../../src/hosts/embedded/host.ts';
import type { CatalogDocument } from '../../src/protocol/catalog-document.ts';
import type { Action, Decision } from '../../src/protocol/requests.ts';
import type { Batch } from '../../src/protocol/responses.ts';
import { createNotes, EXACT_BODY, TRACEPARENT } from './payloads.ts';

export type BrokerName = 'east' | 'west';

export interface PeerStep {
  name: string;
  broker: BrokerName;
  run(host: Host): Promise<unknown>;
}

export const PEER_START_TIME = Date.parse('2100-01-01T00:00:00Z');

/** `westUrl` is required for `east`. Only `west` restricts `Quantity`, so that it can reject what `east` accepted. */
export function createPeerHostOptions(name: BrokerName, clock: Clock, westUrl?: string): HostOptions {
  const Orders = {
    Note: { sentBy: 'any' },
    Request: { sentBy: 'initiator', replies: ['Reply'], expiresAfter: '1h' },
    Reply: { sentBy: 'target' },
    Quantity: { sentBy: 'any', schema: { type: 'integer', minimum: name === 'west' ? 1 : 0 } },
  } satisfies NonNullable<CatalogDocument['contracts']>[string];
  const catalogs: Record<BrokerName, HostOptions['catalog']> = {
    east: {
      services: { Shop: { contracts: ['Orders'] } },
      // `south` has the URL of `west`, which rejects calls that are addressed to another name.
      peers: { west: { url: westUrl, collect: true }, south: { url: westUrl } },
      routes: { Stock: ['west'], Missing: ['west'], Misrouted: ['south'] },
    },
    west: {
      queues: { Stock: { targetGroups: 'named' } },
      services: { Stock: { contracts: ['Orders'] } },
      peers: { east: {} },
      routes: { Shop: ['east'] },
    },
  };
  return {
    clock,
    catalog: { contracts: { Orders }, ...catalogs[name] },
    // Setting `name` here and not on the host keeps the real-time collect loop from starting: only a sweep collects.
    wrapPorts: (ports) => ({ ...ports, name, lingerMs: 0 }),
  };
}

const SERVICES = { east: 'Shop', west: 'Stock' };

function createStep(broker: BrokerName, name: string, run: PeerStep['run']): PeerStep {
  return { name: `${broker} ${name}`, broker, run };
}

function createActionStep(broker: BrokerName, name: string, action: Action): PeerStep {
  return createStep(broker, name, async ({ api }) => {
    await api.transact(SERVICES[broker], { actions: [action] }, { traceparent: TRACEPARENT });
  });
}

function createBeginStep(conversation: string, fields: object = {}): PeerStep {
  const begin = { to: 'Stock', contract: 'Orders', conversation, targetGroup: conversation };
  return createActionStep('east', `begins ${conversation}`, {
    begin: { ...begin, messages: createNotes('first'), ...fields },
  });
}

/** Receives one batch and commits it. The result has no generated identifier. */
function createConsumeStep(broker: BrokerName, name: string, getDecision = (_: Batch): Decision => ({})): PeerStep {
  return createStep(broker, name, async ({ api }) => {
    const batch = await api.receive(SERVICES[broker], { max: 100 });
    if (!batch) throw new Error(`The queue ${SERVICES[broker]} is empty in the step "${name}".`);
    await api.commit(batch.queue, { lock: batch.lock, ...getDecision(batch) });
    return batch.messages.map(({ id: _id, conversation: _conversation, body, ...message }) => ({
      ...message,
      body: message.sequence === 0 ? JSON.parse(body) : body,
    }));
  });
}

const createCollectStep = (subject: string) =>
  createStep('east', `collects ${subject}`, ({ broker }) => broker.runSweep());
const getHandle = (batch: Batch) => batch.messages[0]?.conversation as string;

export const peerSteps: PeerStep[] = [
  createBeginStep('order', {
    priority: 8,
    lifetime: '1d',
    messages: [{ type: 'Request', body: EXACT_BODY }, ...createNotes('unhandled')],
  }),
  createStep('east', 'asks for the status of a queued message', ({ api }) => api.status('Shop', 'order', 1)),
  createStep('west', 'shows the opened conversation', async ({ admin, api }) => {
    const [message] = (await admin.peek('Stock')).messages;
    const { group, priority, begunAt, expiresAt } = await api.conversation('Stock', message?.conversation as string);
    return { group, priority, begunAt, expiresAt };
  }),
  createConsumeStep('west', 'replies', (batch) => ({
    unhandled: [batch.messages[1]?.id as string],
    actions: [{ send: { conversation: getHandle(batch), messages: [{ type: 'Reply', body: EXACT_BODY }] } }],
  })),
  createStep('east', 'asks for the status of a set-aside message', ({ api }) => api.status('Shop', 'order', 2)),
  createCollectStep('the reply'),
  createConsumeStep('east', 'reads the reply and ends', () => ({ actions: [{ end: { conversation: 'order' } }] })),
  createConsumeStep('west', 'reads the end and ends', (batch) => ({
    actions: [{ end: { conversation: getHandle(batch) } }],
  })),
  createCollectStep('the end'),
  createStep('east', 'shows the closed conversation', async ({ api }) => ({
    status: (await api.conversation('Shop', 'order')).state,
  })),

  createActionStep('west', 'begins offer', {
    begin: { to: 'Shop', contract: 'Orders', conversation: 'offer', messages: createNotes('offer') },
  }),
  createCollectStep('an opening'),
  createConsumeStep('east', 'reads the offer and ends with an error', (batch) => ({
    actions: [{ end: { conversation: getHandle(batch), error: { code: 42, description: 'Declined.' } } }],
  })),
  createStep('west', 'knows that the offer was processed', ({ api }) => api.status('Stock', 'offer', 1)),
  createConsumeStep('west', 'reads the error'),

  createBeginStep('refused', { to: 'Missing' }),
  createConsumeStep('east', 'reads the refusal'),

  createBeginStep('rejected', { messages: [{ type: 'Quantity', body: '0' }] }),
  createConsumeStep('west', 'reads the rejection'),
  createCollectStep('the rejection'),
  createConsumeStep('east', 'reads the rejection'),

  createBeginStep('erased'),
  createStep('west', 'erases the conversation', async ({ admin }) => {
    const [message] = (await admin.peek('Stock', { group: 'erased' })).messages;
    await admin.erase('Stock', message?.conversation as string, { force: true });
  }),
  createActionStep('east', 'sends on the erased conversation', {
    send: { conversation: 'erased', messages: createNotes('second') },
  }),
  createConsumeStep('east', 'reads the loss'),

  createBeginStep('misrouted', { to: 'Misrouted' }),
  createStep('east', 'keeps the misrouted message', async ({ api }) => ({
    status: (await api.status('Shop', 'misrouted', 1)).status,
  })),
];
