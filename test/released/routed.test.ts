import { describe, expect, onTestFinished, test } from 'vitest';
import { createFakeClock } from '../../src/hosts/embedded/clock.ts';
import { startHost } from '../../src/hosts/embedded/host.ts';
import type { PeerApi, TransferBatch } from '../../src/protocol/peer-api.ts';
import { getConversation, type OpenedFixture, openFixture } from './open-fixture.ts';
import { createNotes, KIOSK_EPOCH, TRACEPARENT } from './payloads.ts';
import { manifest } from './read-fixture.ts';

const sentAt = manifest.capturedAt;
const kioskCall = { to: 'main', epoch: KIOSK_EPOCH, sentAt };
const createEntry = (sequence: number) => ({ type: 'Note', sequence, body: `${sequence}`, sentAt });

/** Posts as the peer `kiosk` on a conversation that it began, and returns the acknowledgement. */
async function postAsKiosk({ broker }: OpenedFixture, name: string, fields: Partial<TransferBatch>) {
  const transferBatch = {
    id: manifest.wireIds[name],
    role: 'initiator',
    from: 'Terminal',
    to: 'Grouped',
    ...fields,
  } as TransferBatch;
  const { acks } = await broker.peerApi.post('kiosk', {
    ...kioskCall,
    knows: manifest.epoch,
    parcels: [transferBatch],
  });
  return acks[0];
}

describe.each(['rows', 'data-directory'] as const)('format 1 %s', (source) => {
  test('an inbound conversation accepts only the next position, and its reply is collected', async () => {
    const fixture = await openFixture({ source });
    const { target } = getConversation('routedInbound');
    const entries = [{ ...createEntry(1), type: 'Request' }, createEntry(2)];
    expect(await postAsKiosk(fixture, 'routedInbound', { first: 1, entries })).toMatchObject({ cursor: 2 });
    expect(await fixture.consumeMessages(target)).toMatchObject([
      { from: 'Terminal', type: 'Request', sequence: 1, body: '"question"', traceparent: TRACEPARENT },
      { from: 'Terminal', type: 'Note', sequence: 2, body: '2' },
    ]);

    await fixture.runAction(target, 'send', { messages: [{ type: 'Reply', body: '"answer"' }] });
    const { parcels } = await fixture.broker.peerApi.collect('kiosk', { ...kioskCall, acks: [], wait: 0 });
    expect(parcels.find(({ id }) => id === manifest.wireIds.routedInbound)).toMatchObject({
      role: 'target',
      first: 1,
      entries: [{ type: 'Reply', sequence: 1, replyTo: 1, body: '"answer"' }],
    });
  });

  test('an outbound conversation is opened on its peer once the peer is reachable', async () => {
    const west = await startHost({
      name: 'west',
      clock: createFakeClock(sentAt),
      catalog: {
        contracts: { Orders: { Note: { sentBy: 'any' } } },
        queues: { Warehouse: { targetGroups: 'named' } },
        services: { Warehouse: { contracts: ['Orders'] } },
        peers: { main: {} },
        routes: { Client: ['main'] },
      },
    });
    onTestFinished(west.close);
    let isReachable = false;
    const { api, jumpToTime, consumeMessages } = await openFixture({
      source,
      wrapPorts: (ports) => ({
        ...ports,
        createPeerClient: (address) =>
          isReachable && address.url === 'https://west.invalid'
            ? west.broker.peerApi
            : (ports.createPeerClient?.(address) as PeerApi),
      }),
    });
    expect(await api.status('Client', 'routedOutbound', 1)).toMatchObject({
      status: 'in_transit',
      error: 'The peer is unreachable.',
    });

    isReachable = true;
    await jumpToTime('2100-01-01T00:03:00Z');
    const batch = await west.api.receive('Warehouse', { group: 'aisle-3' });
    expect(batch?.messages).toMatchObject([{ from: 'Client', body: '"first"', traceparent: TRACEPARENT }]);
    const conversation = batch?.messages[0]?.conversation as string;
    expect(await west.api.conversation('Warehouse', conversation)).toMatchObject({
      priority: 8,
      begunAt: '2100-01-01T00:02:00.000Z',
      expiresAt: '2100-01-02T00:02:00.000Z',
    });
    const actions = [{ send: { conversation, messages: createNotes('shipped') } }];
    await west.api.commit('Warehouse', { lock: batch?.lock as string, actions });
    await jumpToTime('2100-01-01T00:04:00Z');
    expect(await consumeMessages(getConversation('routedOutbound').initiator)).toMatchObject([{ body: '"shipped"' }]);
  });

  test('the statuses that a collecting peer reported are kept', async () => {
    const { api } = await openFixture({ source });
    const getStatus = (sequence: number) => api.status('Client', 'routedReturned', sequence);
    await expect(getStatus(1)).rejects.toMatchObject({ code: 'unavailable' });
    expect(await Promise.all([2, 101, 102, 103].map(getStatus))).toMatchObject([
      { status: 'discarded', reason: 'skipped' },
      { status: 'discarded', reason: 'unhandled' },
      { status: 'processed' },
      { status: 'queued' },
    ]);
  });

  test('a repeated transfer batch reopens no rejected, aborted or closed conversation', async () => {
    const fixture = await openFixture({ source });
    const opening = { contract: 'Orders', priority: 6, begunAt: sentAt, targetGroup: 'reopened' };
    const firstPost = { opening, first: 1, entries: [createEntry(1)] };
    expect(await postAsKiosk(fixture, 'routedRefused', { ...firstPost, to: 'Missing' })).toMatchObject({
      lost: { code: 'unknown_service' },
      untouched: true,
    });
    expect(await postAsKiosk(fixture, 'routedLost', firstPost)).toMatchObject({ lost: { code: 'conversation_lost' } });
    expect(await postAsKiosk(fixture, 'routedClosed', firstPost)).toMatchObject({ cursor: 3 });
    expect(await fixture.api.receive('Grouped', { group: 'reopened' })).toBeUndefined();
  });

  test.each([
    ['routedRejected', 'invalid_body'],
    ['routedRestored', 'broker_restored'],
    ['routedLost', 'conversation_lost'],
  ])('the conversation %s delivers its valid message and then the error %s', async (name, code) => {
    const { jumpToTime, consumeMessages } = await openFixture({ source });
    await jumpToTime('2100-01-01T00:03:00Z');
    const messages = await consumeMessages(getConversation(name).target);
    expect(messages.map(({ type, body }) => [type, JSON.parse(body)])).toMatchObject([
      ['Note', 'first'],
      ['parley.Error', { code }],
    ]);
  });

  test('the epochs of this broker and of its peers are kept', async () => {
    const { broker } = await openFixture({ source });
    expect(await broker.peerApi.post('kiosk', { ...kioskCall, parcels: [] })).toMatchObject({ epoch: manifest.epoch });
    const stalePost = broker.peerApi.post('restored-kiosk', { ...kioskCall, parcels: [] });
    await expect(stalePost).rejects.toMatchObject({ code: 'stale_epoch' });
  });
});
