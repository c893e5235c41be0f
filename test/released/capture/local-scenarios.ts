import type { Batch } from '../../../src/protocol/responses.ts';
import type { EndpointName } from '../fixture-types.ts';
import { BLOB_BODY, COMPRESSED_BODY, createNotes, EXACT_BODY, LONG_GROUP_KEY, TRACEPARENT } from '../payloads.ts';
import type { ScenarioRunner } from './scenario-runner.ts';

const markUnhandled = ({ messages }: Batch) => ({ unhandled: messages.map(({ id }) => id) });

export async function createWaitingMessages(runner: ScenarioRunner): Promise<void> {
  const waiting = await runner.beginConversation(
    'waiting',
    { messages: [{ type: 'Note', body: EXACT_BODY }], priority: 7, lifetime: '1d', targetGroup: 'row#7 é' },
    { traceparent: TRACEPARENT },
  );
  await runner.runAction(waiting.initiator, 'send', { messages: [{ type: 'Note', body: COMPRESSED_BODY }] });
  await runner.runAction(waiting.initiator, 'send', { messages: [{ type: 'Note', body: BLOB_BODY }] });

  await runner.beginConversation('lowPriorityOlder', { to: 'Prioritized', priority: 2 });
  await runner.beginConversation('highPriority', { to: 'Prioritized', priority: 9 });
  await runner.beginConversation('lowPriorityNewer', { to: 'Prioritized', priority: 2 });
  await runner.beginConversation('longGroupKey', { targetGroup: LONG_GROUP_KEY });
  await runner.beginConversation('retiredService', { to: 'Retired' });
  await runner.beginConversation('pausedQueue', { to: 'Paused' });
  await runner.host.admin.pause('Paused');

  const { api } = runner.host;
  await runner.beginConversation('roundRobinA', { targetGroup: 'round-robin', messages: createNotes('a1', 'a2') });
  await runner.beginConversation('roundRobinB', { targetGroup: 'round-robin', messages: createNotes('b1', 'b2') });
  const { lock } = (await api.receive('Grouped', { group: 'round-robin', max: 1 })) as Batch;
  await api.commit('Grouped', { lock }, { receipt: false });
}

export async function createGroupStates(runner: ScenarioRunner): Promise<void> {
  const privateState = await runner.beginConversation('privateState');
  await runner.consumeMessages(privateState.target, () => ({ state: EXACT_BODY }));
  await runner.runAction(privateState.initiator, 'send', { messages: createNotes('second') });

  const founder = await runner.beginConversation('sharedGroupFounder');
  await runner.beginConversation('sharedGroupMember', { group: founder.initiator.group });
  await runner.host.api.putState('Client', founder.initiator.group, { state: '{"members":2}' });

  const largeState = await runner.beginConversation('largeState', { targetGroup: 'large-state' });
  await runner.consumeMessages(largeState.target, () => ({ state: COMPRESSED_BODY }));
  await runner.runAction(largeState.initiator, 'send', { messages: createNotes('second') });
}

export async function createRequests(runner: ScenarioRunner): Promise<void> {
  const messages = [{ type: 'Request', body: '"question"' }];
  const replyWaiting = await runner.beginConversation('replyWaiting', { messages });
  await runner.consumeMessages(replyWaiting.target);
  await runner.runAction(replyWaiting.target, 'send', { messages: [{ type: 'Reply', body: '"answer"' }] });

  await runner.consumeMessages((await runner.beginConversation('replyOwed', { messages })).target);
  await runner.consumeMessages(
    (await runner.beginConversation('formerReply', { messages: [{ type: 'Query', body: '1' }] })).target,
  );
}

export async function createTimers(runner: ScenarioRunner): Promise<void> {
  const timers = await runner.beginConversation('timers');
  await runner.runAction(timers.initiator, 'timer', { name: 'fired', after: 30 });
  await runner.runAction(timers.initiator, 'timer', { name: 'pending', after: '10m' });
  await runner.runAction(timers.initiator, 'timer', { after: '20m' });

  const { target } = await runner.beginConversation('fireAndForget', { end: true });
  const timer = { conversation: target.conversation, name: 'reminder', after: '10m' };
  await runner.consumeMessages(target, () => ({ actions: [{ timer }] }));

  await runner.beginConversation('lifetimeExpired', { lifetime: 60, messages: [] });
}

export async function createRetainedSegments(runner: ScenarioRunner): Promise<void> {
  const closed = await runner.beginConversation('closedRetained', { to: 'Archive' });
  await runner.runAction(closed.initiator, 'send', { messages: [{ type: 'Note', body: BLOB_BODY }] });
  await runner.consumeMessages(closed.target);
  await runner.runAction(closed.target, 'end');
  await runner.consumeMessages(closed.initiator);
  await runner.runAction(closed.initiator, 'end');

  await runner.beginConversation('retainedLater', { to: 'Archive' });
}

export async function createDeadLetters(runner: ScenarioRunner): Promise<void> {
  const { admin } = runner.host;
  const messages = [...createNotes('kept', 'erased', 'resent'), { type: 'Note', body: BLOB_BODY }];
  const { initiator, target } = await runner.beginConversation('setAside', { messages }, { traceparent: TRACEPARENT });
  await runner.consumeMessages(target, markUnhandled);
  await runner.consumeMessages(initiator);
  await admin.eraseMessage('Server', target.conversation, { sequence: 2 });
  await admin.resend('Server', target.conversation, { sequence: 3 });
  await runner.consumeMessages(target);

  const notice = await runner.beginConversation('setAsideNotice', { messages: [] });
  await runner.runAction(notice.target, 'end', { error: { code: 42, description: 'Out of stock.' } });
  await runner.consumeMessages(notice.initiator, markUnhandled);

  const expiring = [
    { type: 'ShortLived', body: '"expired"' },
    { type: 'LongLived', body: '"expires later"' },
  ];
  await runner.beginConversation('expiring', { messages: [...createNotes('first'), ...expiring] });
}

/** Fails the first message of `endpoint` until it reaches the `maxAttempts` of the queue `Failing`. */
export async function quarantineMessage(runner: ScenarioRunner, endpoint: EndpointName): Promise<void> {
  const { api, admin } = runner.host;
  await api.rollback('Failing', { lock: (await runner.receiveBatch(endpoint)).lock, error: 'First failure.' });
  await admin.retry('Failing', endpoint.conversation);
  await api.rollback('Failing', { lock: (await runner.receiveBatch(endpoint)).lock, error: 'Second failure.' });
}

/** Locks and backoffs expire within minutes, so the clock must not advance after this. */
export async function createLocksAndFailures(runner: ScenarioRunner): Promise<void> {
  const { api } = runner.host;
  const { locks } = runner.identifiers;
  const held = await runner.beginConversation('heldLock', { messages: createNotes('first', 'second') });
  await runner.runAction(held.initiator, 'send', { messages: createNotes('third', 'fourth') });
  locks.heldLock = (await runner.receiveBatch(held.target, { max: 3, lockFor: 60 })).lock;

  locks.renewedLock = (await runner.receiveBatch((await runner.beginConversation('renewedLock')).target)).lock;
  await api.renew('Server', { lock: locks.renewedLock, lockFor: '30m' });

  await quarantineMessage(
    runner,
    (await runner.beginConversation('quarantined', { to: 'Failing', targetGroup: 'quarantined' })).target,
  );
  const parked = await runner.beginConversation('parked', { to: 'Failing', targetGroup: 'parked' });
  await runner.runAction(parked.initiator, 'send', { messages: createNotes('second') });
  await quarantineMessage(runner, parked.target);
  await runner.beginConversation('parkedNeighbor', { to: 'Failing', targetGroup: 'parked' });
  // This receive moves the quarantined conversation's segments to the blocked band.
  const { lock } = (await api.receive('Failing', { group: 'parked' })) as Batch;
  await api.commit('Failing', { lock }, { receipt: false });

  const backingOff = await runner.beginConversation('backingOff', { to: 'Failing', targetGroup: 'backing-off' });
  await api.rollback('Failing', { lock: (await runner.receiveBatch(backingOff.target)).lock, error: 'First failure.' });

  const crashed = await runner.beginConversation('crashedReader', { messages: createNotes('first', 'second') });
  await api.rollback('Server', { lock: (await runner.receiveBatch(crashed.target)).lock, crashed: true });
}
