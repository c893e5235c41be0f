import assert from 'node:assert/strict';
import type { Ack, TransferBatch } from '../../../src/protocol/peer-api.ts';
import { createNotes, KIOSK_EPOCH, TRACEPARENT } from '../payloads.ts';
import type { ScenarioRunner } from './scenario-runner.ts';

/** Creates proxies. This function acts as the peers `kiosk` and `restored-kiosk`; the peer `west` is unreachable. */
export async function createRoutedConversations(runner: ScenarioRunner, epoch: number): Promise<void> {
  const { broker, api, ports } = runner.host;
  const sentAt = ports.now();
  const call = { to: 'main', epoch: KIOSK_EPOCH, sentAt };
  const postBatch = (transferBatch: TransferBatch, peer = 'kiosk') =>
    broker.peers.post(peer, { ...call, knows: epoch, parcels: [transferBatch] });
  const createSystemMessage = (type: string, body: object = {}) => ({
    type,
    sequence: 0,
    body: JSON.stringify(body),
    sentAt,
  });
  const createMessage = (type: string, sequence: number, body: string) => ({ type, sequence, body, sentAt });

  /** Polls and acknowledges every transfer batch that is pending for `kiosk`. */
  async function collectAll(): Promise<TransferBatch[]> {
    const { parcels } = await broker.peers.collect('kiosk', { ...call, acks: [], wait: 0 });
    const acks = parcels.map(
      ({ id, role, from, to, first, entries }): Ack => ({ id, role, from, to, cursor: first + entries.length - 1 }),
    );
    await broker.peers.collect('kiosk', { ...call, acks, wait: 0 });
    return parcels;
  }

  async function openInbound(name: string, entries: TransferBatch['entries'], { to = 'Grouped', peer = 'kiosk' } = {}) {
    const id = name.padEnd(16, '-').slice(0, 16);
    runner.identifiers.wireIds[name] = id;
    const direction = { id, role: 'initiator', from: 'Terminal', to } as const;
    const opening = { contract: 'Orders', priority: 6, begunAt: sentAt, targetGroup: name };
    await postBatch({ ...direction, opening, first: 1, entries }, peer);
    return direction;
  }

  async function recordInbound(name: string) {
    const batch = await api.receive('Grouped', { group: name });
    assert(batch?.messages[0], `The group ${name} has no message to receive.`);
    await api.rollback('Grouped', { lock: batch.lock });
    return runner.recordConversation(name, 'Grouped', batch.messages[0].conversation);
  }

  // More than 100 ranges of undelivered messages, so that the oldest range is dropped.
  const sequences = Array.from({ length: 101 }, (_, index) => index + 1);
  const returned = await runner.beginConversation('routedReturned', {
    to: 'Printer',
    messages: createNotes(...sequences.map(String), 'processed', 'queued'),
  });
  const [transferBatch] = await collectAll();
  assert(transferBatch, 'The poll of the peer kiosk returned no transfer batch.');
  runner.identifiers.wireIds.routedReturned = transferBatch.id;
  const undelivered = sequences.map((about) =>
    createSystemMessage('parley.Undelivered', { about, reason: about % 2 ? 'unhandled' : 'skipped', type: 'Note' }),
  );
  const entries = [...undelivered, createSystemMessage('parley.Read', { read: 102 })];
  await postBatch({ id: transferBatch.id, role: 'target', from: 'Printer', to: 'Client', first: 1, entries });
  await runner.consumeMessages(returned.initiator);

  const closed = await openInbound('routedClosed', [
    createMessage('Note', 1, '"first"'),
    createSystemMessage('parley.End'),
  ]);
  const { target } = await recordInbound('routedClosed');
  await runner.consumeMessages(target);
  await runner.runAction(target, 'end');
  await collectAll();
  await postBatch({ ...closed, first: 3, entries: [createSystemMessage('parley.Close')] });

  await openInbound('routedInbound', [{ ...createMessage('Request', 1, '"question"'), traceparent: TRACEPARENT }]);
  await recordInbound('routedInbound');

  await openInbound('routedRefused', [createMessage('Note', 1, '"first"')], { to: 'Missing' });

  const lost = await openInbound('routedLost', [createMessage('Note', 1, '"first"')]);
  await runner.runAction((await recordInbound('routedLost')).target, 'send', { messages: createNotes('unconfirmed') });
  // The gap in positions makes the broker abort the conversation.
  await postBatch({ ...lost, first: 9, entries: [createMessage('Note', 9, '"ninth"')] });

  await runner.beginConversation(
    'routedOutbound',
    { to: 'Warehouse', targetGroup: 'aisle-3', priority: 8, lifetime: '1d' },
    { traceparent: TRACEPARENT },
  );

  // The second broker drops its scheduled events, so the rejected entry and the old epoch's proxy stay unprocessed.
  const { peers } = runner.createBroker({});
  const rejected = await openInbound('routedRejected', [createMessage('Note', 1, '"first"')]);
  await recordInbound('routedRejected');
  const invalidBatch = { ...rejected, first: 2, entries: [createMessage('Quantity', 2, '0')] };
  await peers.post('kiosk', { ...call, knows: epoch, parcels: [invalidBatch] });

  await openInbound('routedRestored', [createMessage('Note', 1, '"first"')], { peer: 'restored-kiosk' });
  await recordInbound('routedRestored');
  await peers.post('restored-kiosk', { ...call, epoch: KIOSK_EPOCH + 1, knows: epoch, parcels: [] });
}
