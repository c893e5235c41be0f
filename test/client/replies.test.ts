import { connect, NoReply, serve } from 'parley-broker';
import { describe, expect, test, vi } from 'vitest';
import {
  clerk,
  counterContract,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { passThrough, startProxy } from '../../test-support/proxy.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { CONNECTION_KINDS } from '../../test-support/test-kit.ts';

const isConsumingCall = (path: string) => /\/queues\/Clerk\/(take|commit)$/.test(path);

describe.each(CONNECTION_KINDS)('%s', (_, connectTo) => {
  async function createFixture(...handlers) {
    const kit = await startCounterKit(...handlers);
    const conversation = await openConversation(connectTo(kit)).begin();
    return {
      kit,
      conversation,
      reopen: () => connectTo(kit).as(clerk).reopen(conversation.handle, counterContract),
    };
  }

  test('ten concurrent requests through separate objects each get their own reply', async () => {
    const { conversation, reopen } = await createFixture(serveCounter());
    const replies = await Promise.all(createIndexRange(10).map((n) => reopen().request('Ask', { n }, { timeout: 10 })));
    expect(replies.map(({ body }) => body.n)).toEqual(createIndexRange(10));
    expect(await conversation.receive()).toBeUndefined();
    expect(await conversation.describe()).toMatchObject({ read: 10, openRequests: [] });
  });

  test('a request gets its reply past that of a crashed caller, which stays at the broker', async () => {
    const { conversation, reopen } = await createFixture(serveCounter());
    await conversation.send('Ask', { n: 1 });
    expect((await reopen().request('Ask', { n: 2 })).body).toEqual({ n: 2 });
    expect((await reopen().awaitReply(1, { timeout: 2 })).body).toEqual({ n: 1 });
  });

  test('a request that is repeated under its key returns the same reply for 7 days, even after the end', async () => {
    const kit = await startCounterKit(serveCounter());
    const request = async () => {
      await using conversation = openConversation(connectTo(kit));
      return await conversation.request('Ask', { n: 4 }, { idempotencyKey: 'order-1', timeout: 2 });
    };
    const first = await request();
    await kit.advance('6d23h');
    expect(await request()).toEqual(first);
  });

  test('a message that preceded a reply can be received in another process', async () => {
    const Ask = (_, ctx) => [ctx.reply('Note', 'first'), ctx.reply('Total', { n: 0 })];
    const { reopen } = await createFixture(serveCounter({ Ask }));
    await reopen().request('Ask', { n: 1 });
    expect((await reopen().receive())?.body).toBe('first');
    expect(await reopen().receive()).toBeUndefined();
  });

  test('a receive in another process does not take a reply that a request is waiting for', async () => {
    const Ask = (_, ctx) => [ctx.reply('Total', { n: 1 }), ctx.reply('Note', 'after')];
    const { reopen } = await createFixture(serveCounter({ Ask }));
    const receiving = reopen().receive({ wait: 10 });
    expect((await reopen().request('Ask', { n: 1 }, { timeout: 2 })).body).toEqual({ n: 1 });
    expect((await receiving).body).toBe('after');
  });

  test('a request on a queue that is also served gets its reply, and the handlers get the rest', async () => {
    const handledTypes = [];
    const recordType = ({ type }) => handledTypes.push(type);
    const Ask = ({ body }, ctx) => [ctx.reply('Total', body), ctx.reply('Note', 'after')];
    const { kit, conversation } = await createFixture(
      serveCounter({ Ask }),
      serve(clerk, { Total: recordType, Note: recordType }),
    );
    for (const n of createIndexRange(3))
      expect((await conversation.request('Ask', { n }, { timeout: 2 })).body).toEqual({ n });
    await conversation.send('Ask', { n: 9 });
    await kit.settle();
    expect(handledTypes).toEqual(['Note', 'Note', 'Note', 'Total', 'Note']);
  });

  test('concurrent requests of a type with no replies get responses in the order in which they were sent', async () => {
    const { reopen } = await createFixture(serveCounter({ Text: ({ body }, ctx) => ctx.reply('Text', body) }));
    const texts = createIndexRange(6).map(String);
    const replies = await Promise.all(texts.map((text) => reopen().request('Text', text, { timeout: 10 })));
    expect(replies.map(({ body }) => body)).toEqual(texts);
  });

  test('receive returns the same message for the same key', async () => {
    const { kit, conversation, reopen } = await createFixture(
      serveCounter({ Add: ({ body }, ctx) => ctx.reply('Note', body.n) }),
    );
    await conversation.sendAll([1, 2].map((n) => ({ type: 'Add', body: { n } })));
    await kit.settle();
    const bodies = [];
    for (const idempotencyKey of ['a', 'a', 'b', 'a']) bodies.push((await reopen().receive({ idempotencyKey })).body);
    expect(bodies).toEqual([1, 1, 2, 1]);
  });

  test('the late reply to a request that timed out goes to receive', async () => {
    const { kit, conversation, reopen } = await createFixture();
    await expect(conversation.request('Ask', { n: 5 }, { timeout: 0 })).rejects.toThrow(NoReply);
    await kit.activate(serveCounter());
    await kit.settle();
    expect((await reopen().receive()).body).toEqual({ n: 5 });
  });

  test('a timeout on a healthy broker reports no failure as its cause', async () => {
    const { conversation } = await createFixture();
    const error = await conversation.request('Ask', { n: 5 }, { timeout: 1 }).catch((thrown) => thrown);
    expect(error.message).toMatch(/got no reply: the timeout expired\. It was sent/);
    expect(error.cause).toBeUndefined();
  });

  test('a request whose reply another reader took is not reported as open', async () => {
    const { kit, conversation } = await createFixture(serveCounter(), serve(clerk, { Total() {} }));
    const { sequence } = await conversation.send('Ask', { n: 1 });
    await kit.settle();
    await expect(conversation.awaitReply(sequence, { timeout: 0 })).rejects.toThrow(
      'A reader of the queue took its reply',
    );
  });

  test('a block with `await using` ends its conversation when a request times out', async () => {
    const kit = await startCounterKit();
    const error = await (async () => {
      await using conversation = openConversation(connectTo(kit));
      await conversation.request('Ask', { n: 1 }, { timeout: 0 });
    })().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(NoReply);
    expect((await kit.api.conversation('Clerk', error.conversation)).state).toBe('ended');
  });
});

describe('when the response to the call that consumes a message is lost', () => {
  async function createFixture(handlers = {}) {
    const kit = await startCounterKit(serveCounter(handlers));
    const conversation = await openConversation(kit).begin();
    const consumed = Promise.withResolvers();
    let isDropping = true;
    const url = await startProxy(kit.url, async (call) => {
      if (!isDropping || !isConsumingCall(call.path)) return passThrough(call);
      await call.forward();
      isDropping = false;
      consumed.resolve();
    });
    const controller = new AbortController();
    void consumed.promise.then(() => controller.abort());
    const reopen = (connection) => connection.as(clerk).reopen(conversation.handle, counterContract);
    return { kit, reopen, proxied: reopen(connect({ url })), consumed, signal: controller.signal };
  }

  test('another process can read the reply', async () => {
    const { kit, reopen, proxied, consumed, signal } = await createFixture();
    proxied.request('Ask', { n: 3 }, { signal }).catch(() => {});
    await consumed.promise;
    expect((await reopen(kit).awaitReply(1, { timeout: 2 })).body).toEqual({ n: 3 });
  });

  test('the next receive on that object returns the message, once', async () => {
    const { proxied, signal } = await createFixture({ Add: (_, ctx) => ctx.reply('Note', 'paid') });
    await proxied.send('Add', { n: 1 });
    await expect(proxied.receive({ wait: 10, signal })).rejects.toMatchObject({ mayHaveApplied: true });
    expect((await proxied.receive()).body).toBe('paid');
    expect(await proxied.receive()).toBeUndefined();
  });
});

test.each([
  ['applied', true, ['Ask', 'parley.End']],
  ['is still in flight', false, ['parley.End']],
])('`await using` leaves nothing open when a begin with no response %s', async (_, isApplied, expectedTypes) => {
  const kit = await startCounterKit();
  const intercepted = Promise.withResolvers();
  const intercept = vi.fn(passThrough).mockImplementationOnce(async (call) => {
    if (isApplied) await call.forward();
    intercepted.resolve(call);
  });
  const controller = new AbortController();
  {
    await using conversation = openConversation(connect({ url: await startProxy(kit.url, intercept) }));
    const requesting = conversation.request('Ask', { n: 1 }, { signal: controller.signal });
    await intercepted.promise;
    controller.abort();
    await expect(requesting).rejects.toMatchObject({ mayHaveApplied: true });
  }
  if (!isApplied) expect((await (await intercepted.promise).forward()).status).toBe(409);
  expect((await kit.admin.peek('Counter')).messages.map(({ type }) => type)).toEqual(expectedTypes);
});
