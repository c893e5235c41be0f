import { describe, expect, test } from 'vitest';
import { getConversation, openFixture } from './open-fixture.ts';
import { BLOB_BODY, COMPRESSED_BODY, createNotes, EXACT_BODY, LONG_GROUP_KEY, TRACEPARENT } from './payloads.ts';

const START = '2100-01-01T00:00:00.000Z';

describe.each(['rows', 'data-directory'] as const)('format 1 %s', (source) => {
  test('inline, compressed and blob segments are delivered in order, and the conversation closes', async () => {
    const { api, consumeMessages, runAction } = await openFixture({ source });
    const { initiator, target } = getConversation('waiting');
    expect(await api.conversation('Client', 'waiting')).toMatchObject({
      role: 'initiator',
      with: 'Grouped',
      contract: 'Orders',
      queue: 'Client',
      group: initiator.group,
      priority: 7,
      state: 'open',
      sent: 3,
      read: 0,
      begunAt: START,
      expiresAt: '2100-01-02T00:00:00.000Z',
    });
    await runAction(initiator, 'send', { messages: createNotes('new') });

    const envelope = { conversation: target.conversation, from: 'Client', contract: 'Orders', type: 'Note' };
    expect(await consumeMessages(target)).toMatchObject([
      { ...envelope, sequence: 1, body: EXACT_BODY, sentAt: START, traceparent: TRACEPARENT },
      { ...envelope, sequence: 2, body: COMPRESSED_BODY, sentAt: START },
      { ...envelope, sequence: 3, body: BLOB_BODY, sentAt: START },
      { ...envelope, sequence: 4, body: '"new"', sentAt: '2100-01-01T00:02:00.000Z' },
    ]);
    await runAction(target, 'end');
    expect(await consumeMessages(initiator)).toMatchObject([{ type: 'parley.End' }]);
    await runAction(initiator, 'end');
    expect(await api.conversation('Client', 'waiting')).toMatchObject({ state: 'closed', sent: 4 });
  });

  test('groups are delivered by priority and then by age, and conversations in a group alternate', async () => {
    const { api } = await openFixture({ source });
    const groups = [];
    for (let index = 0; index < 4; index++) groups.push((await api.receive('Prioritized', {}))?.group);
    const expectedOrder = ['highPriority', 'lowPriorityOlder', 'lowPriorityNewer'];
    expect(groups).toEqual([...expectedOrder.map((name) => getConversation(name).target.group), undefined]);

    const first = await api.receive('Grouped', { group: 'round-robin', max: 1 });
    await api.commit('Grouped', { lock: first?.lock as string });
    const second = await api.receive('Grouped', { group: 'round-robin', max: 1 });
    // One conversation was served once before the capture, so the other is next.
    expect(first?.messages[0]?.sequence).toBe(1);
    expect(second?.messages[0]?.sequence).toBe(2);
    expect(second?.messages[0]?.conversation).not.toBe(first?.messages[0]?.conversation);
  });

  test('a group whose key has 257 UTF-16 code units can be read and committed', async () => {
    const { admin, api } = await openFixture({ source });
    const inspectTarget = async () => (await admin.inspect('Client', 'longGroupKey')).far;
    expect(await inspectTarget()).toMatchObject({ group: LONG_GROUP_KEY, waiting: 1 });
    const { lock } = await api.receive('Grouped', { group: LONG_GROUP_KEY });
    await api.commit('Grouped', { lock });
    expect(await inspectTarget()).toMatchObject({ read: 1, waiting: 0 });
  });

  test('group state is delivered with its exact text', async () => {
    const { receiveBatch } = await openFixture({ source });
    const messages = [{ sequence: 2, body: '"second"' }];
    expect(await receiveBatch(getConversation('privateState').target)).toMatchObject({ state: EXACT_BODY, messages });
    expect(await receiveBatch(getConversation('largeState').target)).toMatchObject({
      state: COMPRESSED_BODY,
      messages,
    });
  });

  test('a shared private group keeps its state until its last member ends', async () => {
    const { api, runAction } = await openFixture({ source });
    const founder = getConversation('sharedGroupFounder').initiator;
    await runAction(founder, 'end');
    expect(await api.getState('Client', founder.group)).toMatchObject({ state: '{"members":2}' });
    await runAction(getConversation('sharedGroupMember').initiator, 'end');
    expect(await api.getState('Client', founder.group)).toMatchObject({ state: 'null' });
  });

  test('a waiting reply closes its request, and an unanswered request accepts exactly one reply', async () => {
    const { api, consumeMessages, runAction } = await openFixture({ source });
    expect(await api.conversation('Client', 'replyWaiting')).toMatchObject({ openRequests: [1] });
    expect(await consumeMessages(getConversation('replyWaiting').initiator)).toMatchObject([
      { type: 'Reply', sequence: 1, replyTo: 1, body: '"answer"' },
    ]);
    expect(await api.conversation('Client', 'replyWaiting')).toMatchObject({ openRequests: [] });

    const { initiator, target } = getConversation('replyOwed');
    const reply = { messages: [{ type: 'Reply', body: '"late answer"' }] };
    await runAction(target, 'send', reply);
    await expect(runAction(target, 'send', reply)).rejects.toMatchObject({ code: 'invalid_reply' });
    expect(await consumeMessages(initiator)).toMatchObject([{ type: 'Reply', replyTo: 1, body: '"late answer"' }]);
  });

  test('timers, reply timeouts and message expiry fire at their stored times', async () => {
    const { api, jumpToTime, consumeMessages } = await openFixture({ source });
    for (const time of ['00:09:59', '00:10:00', '00:20:00', '00:59:59', '01:00:00'])
      await jumpToTime(`2100-01-01T${time}Z`);

    expect(await consumeMessages(getConversation('timers').initiator)).toMatchObject([
      { type: 'parley.Timer', body: '{"name":"fired"}', sentAt: '2100-01-01T00:00:30.000Z' },
      { type: 'parley.Timer', body: '{"name":"pending"}', sentAt: '2100-01-01T00:10:00.000Z' },
      { type: 'parley.Timer', body: '{"name":null}', sentAt: '2100-01-01T00:20:00.000Z' },
    ]);
    expect(await consumeMessages(getConversation('fireAndForget').target)).toMatchObject([
      { type: 'parley.Timer', body: '{"name":"reminder"}', sentAt: '2100-01-01T00:10:00.000Z' },
    ]);
    expect(await consumeMessages(getConversation('replyOwed').initiator)).toMatchObject([
      { type: 'parley.ReplyTimeout', body: '{"about":1}', sentAt: '2100-01-01T01:00:00.000Z' },
    ]);
    expect(await consumeMessages(getConversation('replyWaiting').initiator)).toMatchObject([{ type: 'Reply' }]);

    const expiring = getConversation('expiring');
    expect(await consumeMessages(expiring.target)).toMatchObject([{ sequence: 1, body: '"first"' }]);
    expect((await consumeMessages(expiring.initiator)).map(({ body }) => JSON.parse(body))).toMatchObject([
      { about: 2, reason: 'expired', type: 'ShortLived', body: 'expired' },
      { about: 3, reason: 'expired', type: 'LongLived', body: 'expires later' },
    ]);
    expect(await api.status('Client', 'expiring', 3)).toMatchObject({ status: 'expired' });

    const systemMessages = await consumeMessages(getConversation('lifetimeExpired').initiator);
    expect(systemMessages.map(({ body }) => JSON.parse(body).code)).toEqual(['lifetime_expired']);
  });

  test('retained messages stay in the history, and a waiting message is retained once processed', async () => {
    const { api, admin, consumeMessages } = await openFixture({ source });
    expect(await api.conversation('Client', 'closedRetained')).toMatchObject({ state: 'closed', sent: 2 });
    expect((await admin.history('Client', 'closedRetained')).messages).toMatchObject([
      { sequence: 1, status: 'processed', body: '"first"' },
      { sequence: 2, status: 'processed', body: BLOB_BODY },
    ]);
    await consumeMessages(getConversation('retainedLater').target);
    expect((await admin.history('Client', 'retainedLater')).messages).toMatchObject([
      { sequence: 1, status: 'processed', body: '"first"' },
    ]);
  });

  test('the catalog keeps its validation, access rules and retired definitions', async () => {
    const { api, runAction, consumeMessages } = await openFixture({ source });
    const send = (type: string, body: string) =>
      runAction(getConversation('waiting').initiator, 'send', { messages: [{ type, body }] });
    await expect(send('Quantity', '0')).rejects.toMatchObject({ code: 'invalid_body' });
    await expect(send('Invoice', '"<total>x</total>"')).rejects.toMatchObject({ code: 'invalid_body' });
    expect(await send('Invoice', '"<total>1</total>"')).toMatchObject({ sent: [{ sequence: 4 }] });

    const begin = (to: string) => api.transact('Client', { actions: [{ begin: { to } }] });
    await expect(begin('Restricted')).rejects.toMatchObject({ code: 'forbidden' });
    await expect(begin('Retired')).rejects.toMatchObject({ code: 'unknown_service' });
    expect(await consumeMessages(getConversation('retiredService').target)).toMatchObject([{ body: '"first"' }]);

    const { initiator, target } = getConversation('formerReply');
    await runAction(target, 'send', { messages: [{ type: 'Refusal', body: '0' }] });
    expect(await consumeMessages(initiator)).toMatchObject([{ type: 'Refusal', replyTo: 1 }]);
  });
});
