import { NoReply, ParleyError } from 'parley-broker';
import { connect as connectDirect } from 'parley-broker/direct';
import { startHost } from 'parley-broker/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createConnection } from '../../src/client/connection.ts';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import {
  buildAddMessages,
  clerk,
  counter,
  counterContract,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { CONNECTION_KINDS } from '../../test-support/test-kit.ts';

describe.each(CONNECTION_KINDS)('%s', (_, connectTo) => {
  async function createFixture(...handlers) {
    const kit = await startCounterKit(...handlers);
    const connection = connectTo(kit);
    return { kit, connection, conversation: openConversation(connection) };
  }

  test('concurrent sends begin one conversation, keep their order and snapshot their bodies', async () => {
    const handled = [];
    const { kit, conversation } = await createFixture(serveCounter({ Add: ({ body }) => handled.push(body.n) }));
    const body = { n: 0 };
    const sent = await Promise.all(
      createIndexRange(5).map((n) => conversation.send('Add', Object.assign(body, { n }))),
    );
    await kit.settle();
    expect(sent.map(({ sequence }) => sequence)).toEqual([1, 2, 3, 4, 5]);
    expect(handled).toEqual(createIndexRange(5));
  });

  test('a rejected first send does not begin the conversation, and the next send does', async () => {
    const { conversation } = await createFixture();
    await expect(conversation.send('Even', 3)).rejects.toMatchObject({ code: 'invalid_body' });
    expect(() => conversation.handle).toThrow('has not begun');
    expect(await conversation.send('Even', 4)).toEqual({ sequence: 1 });
  });

  test('a repeat with the user’s key sends nothing, from the same object or after a restart', async () => {
    const { connection, conversation } = await createFixture();
    const afterRestart = openConversation(connection);
    for (const sender of [conversation, conversation, afterRestart]) {
      expect(await sender.send('Add', { n: 1 }, { idempotencyKey: 'first' })).toEqual({ sequence: 1 });
      expect(await sender.send('Add', { n: 2 }, { idempotencyKey: 'second' })).toEqual({ sequence: 2 });
    }
    expect(await afterRestart.describe()).toMatchObject({ conversation: conversation.handle, sent: 2 });
    const changed = conversation.send('Add', { n: 3 }, { idempotencyKey: 'second' });
    await expect(changed).rejects.toMatchObject({ code: 'idempotency_mismatch' });
  });

  test('a transaction applies atomically, and once per key', async () => {
    const { kit, connection } = await createFixture(serveCounter());
    const client = connection.as(clerk);
    const begin = (transaction) =>
      transaction.begin(counter, counterContract, { targetGroup: 'g' }).send('Add', { n: 1 }).send('Add', { n: 1 });
    const broken = client.transaction((transaction) => [
      begin(transaction),
      transaction.reopen('missing', counterContract).end(),
    ]);
    await expect(broken).rejects.toMatchObject({ code: 'unknown_conversation' });

    const runWithKey = () => client.transaction((transaction) => begin(transaction).handle, { idempotencyKey: 'k' });
    const first = await runWithKey();
    expect(first.sent).toEqual(new Map([[first.result, [1, 2]]]));
    expect(await runWithKey()).toEqual(first);
    await kit.settle();
    expect(await connection.queue(counter).state('g')).toEqual({ n: 2 });
  });

  test('text and binary bodies round-trip unchanged', async () => {
    const echo = ({ type, body }, ctx) => ctx.reply(type, body);
    const { conversation } = await createFixture(serveCounter({ Blob: echo, Text: echo }));
    const bytes = new Uint8Array([9, 0, 255, 128, 9]).subarray(1, 4);
    expect([...(await conversation.request('Blob', bytes)).body]).toEqual([0, 255, 128]);
    expect((await conversation.request('Text', '"é"\n')).body).toBe('"é"\n');
  });

  test('a timer can begin a conversation, follows a move and can be cancelled', async () => {
    const { kit, conversation } = await createFixture();
    await conversation.timer({ name: 'kept', at: new Date(kit.now() + 60_000) });
    await conversation.timer({ name: 'cancelled', after: '30s' });
    await conversation.timer({ name: 'cancelled', after: null });
    await conversation.move('desk');
    await kit.advance('2m');
    expect((await conversation.describe()).group).toBe('desk');
    expect(await conversation.receive()).toMatchObject({ type: 'parley.Timer', body: { name: 'kept' } });
    expect(await conversation.receive()).toBeUndefined();
  });

  test('fire and forget leaves nothing open', async () => {
    const { kit, connection } = await createFixture(serveCounter());
    const conversation = openConversation(connection, { end: true });
    await expect(conversation.request('Ask', { n: 1 })).rejects.toThrow('receives no reply');
    await conversation.sendAll(buildAddMessages(1, 2));
    await kit.settle();
    expect((await conversation.describe()).state).toBe('closed');
    expect(await connection.queue(counter).state('g')).toEqual({ n: 3 });
  });

  describe('request', () => {
    test('consumes no message of another conversation in its group', async () => {
      const { kit, connection } = await createFixture(serveCounter());
      const [otherConversation, conversation] = createIndexRange(2).map(() =>
        openConversation(connection, { group: 'desk' }),
      );
      await otherConversation.send('Ask', { n: 1 });
      await kit.settle();
      expect((await conversation.request('Ask', { n: 2 })).body).toEqual({ n: 2 });
      expect((await otherConversation.describe()).read).toBe(0);
    });

    test('leaves the other messages at the broker, and end returns those that preceded the reply', async () => {
      const Ask = (_, ctx) => [
        ctx.reply('Note', 1),
        ctx.reply('Note', 2),
        ctx.reply('Total', { n: 0 }),
        ctx.reply('Note', 3),
      ];
      const { conversation } = await createFixture(serveCounter({ Ask }));
      expect((await conversation.request('Ask', { n: 1 })).type).toBe('Total');
      expect((await conversation.describe()).read).toBe(0);
      expect((await conversation.receive()).body).toBe(1);
      expect((await conversation.end()).unread).toMatchObject([{ body: 2 }]);
    });

    test('gives each of several callers its own reply, whatever their order', async () => {
      const waiting = [];
      const Ask = ({ body, sequence }, ctx) => {
        if (waiting.unshift([body, sequence]) < 4) return;
        for (const [requestBody, replyTo] of waiting) ctx.reply('Total', requestBody, { replyTo });
        ctx.reply('Note', 'done');
      };
      const { conversation } = await createFixture(serveCounter({ Ask }));
      const calls = [
        conversation.receive({ wait: 30 }),
        ...createIndexRange(4).map((n) => conversation.request('Ask', { n })),
      ];
      const bodies = (await Promise.all(calls)).map(({ body }) => body);
      expect(bodies).toEqual(['done', ...createIndexRange(4).map((n) => ({ n }))]);
    });

    test('that times out stays open, and another process can read its reply', async () => {
      const { kit, connection, conversation } = await createFixture();
      const error = await conversation.request('Ask', { n: 5 }, { timeout: 0 }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(NoReply);
      await kit.activate(serveCounter());
      const reopened = connection.as(clerk).reopen(error.conversation, counterContract);
      expect((await reopened.awaitReply(error.sequence)).body).toEqual({ n: 5 });
    });

    test('ignores the late reply to an earlier request', async () => {
      const { kit, conversation } = await createFixture();
      await conversation.send('Ask', { n: 1 });
      await kit.activate(serveCounter());
      expect((await conversation.request('Ask', { n: 2 })).body).toEqual({ n: 2 });
      expect((await conversation.awaitReply(1)).body).toEqual({ n: 1 });
    });

    test('fails with the system message when the other side ends with an error', async () => {
      const error = { code: 'closed', description: 'for lunch' };
      const { conversation } = await createFixture(serveCounter({ Ask: (_, ctx) => ctx.end({ error }) }));
      await expect(conversation.request('Ask', { n: 1 })).rejects.toMatchObject({
        notice: { type: 'parley.Error', body: error },
      });
    });

    test('fails with the system message when replyWithin passes', async () => {
      const { kit, conversation } = await createFixture();
      const { sequence } = await conversation.send('Ask', { n: 1 });
      await kit.advance('61m');
      await expect(conversation.awaitReply(sequence)).rejects.toMatchObject({
        notice: { type: 'parley.ReplyTimeout' },
      });
    });

    test('stops waiting when its signal aborts', async () => {
      const { conversation } = await createFixture();
      const controller = new AbortController();
      const pendingRequest = conversation
        .request('Ask', { n: 1 }, { signal: controller.signal, timeout: '1h' })
        .catch((error) => error);
      await conversation.describe();
      controller.abort('enough');
      expect(await pendingRequest).toMatchObject({
        name: 'NoReply',
        sequence: 1,
        mayHaveApplied: true,
        cause: 'enough',
      });
    });
  });
});

describe('request, when a broker call fails,', () => {
  async function openFaultyConversation(method, intercept) {
    const kit = await startCounterKit(serveCounter());
    const api = { ...createHttpClient({ url: kit.url }).api };
    const original = api[method];
    let calls = 0;
    api[method] = async (...args) => intercept(++calls, () => original(...args));
    return openConversation(createConnection({ api, admin: kit.admin }));
  }
  const rejectUnavailable = () => Promise.reject(new ParleyError('unavailable', 'No response.'));

  test('still returns the reply whose take applied but lost its response', async () => {
    const conversation = await openFaultyConversation('take', (call, take) =>
      call === 1 ? take().then(rejectUnavailable) : take(),
    );
    expect((await conversation.request('Ask', { n: 3 })).body).toEqual({ n: 3 });
    expect(await conversation.receive()).toBeUndefined();
  });

  test('reports that the request was sent, so that the caller does not repeat it', async () => {
    const conversation = await openFaultyConversation('peekNext', rejectUnavailable);
    const failure = { name: 'NoReply', sequence: 1, cause: { code: 'unavailable' } };
    await expect(conversation.request('Ask', { n: 3 }, { timeout: 0 })).rejects.toMatchObject(failure);
  });
});

test('parley-broker/direct reaches an embedded host by its URL', async () => {
  const host = await startHost({ services: [clerk], handlers: [serveCounter()] });
  onTestFinished(() => host.close());
  const connection = connectDirect({ url: host.url });
  expect((await openConversation(connection).request('Ask', { n: 3 })).body).toEqual({ n: 3 });
  expect((await connection.admin.catalog()).services).toHaveProperty('Clerk');
});
