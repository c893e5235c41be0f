// Messages and replies whose caller times out, fails or leaves its `await using` block.
import { connect } from 'parley-broker';
import { expect, test } from 'vitest';
import {
  clerk,
  counterContract,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { passThrough, startProxy } from '../../test-support/proxy.ts';

const reopen = (connection, handle) => connection.as(clerk).reopen(handle, counterContract);
const expectNoReply = (request) => expect(request).rejects.toMatchObject({ name: 'NoReply' });
const getBodies = (messages) => messages.map(({ body }) => body);

function replyAfterNotes(_, ctx) {
  for (const body of ['x', 'y']) ctx.reply('Note', body);
  ctx.reply('Total', { n: 0 });
}

/** A connection whose first call to a matching path is applied, and whose responses to that path never arrive. */
async function connectLossy(kit, pattern) {
  const proxy = { isLossy: true };
  const url = await startProxy(kit.url, async (call) => {
    if (!proxy.isLossy || !pattern.test(call.path)) return passThrough(call);
    await call.forward();
    controller.abort();
  });
  const controller = new AbortController();
  return Object.assign(proxy, { connection: connect({ url }), signal: controller.signal });
}

test('the late response to a type that lists no replies is not returned to the next request', async () => {
  const kit = await startCounterKit();
  const conversation = openConversation(kit);
  await expectNoReply(conversation.request('Note', 'first', { timeout: 0 }));
  await kit.activate({ handler: serveCounter({ Note: ({ body }, ctx) => ctx.reply('Note', body) }) });
  expect((await conversation.request('Note', 'second')).body).toBe('second');
  expect((await reopen(kit, conversation.handle).awaitReply(1)).body).toBe('first');
});

test('a repeated request gets a reply that a reader of its queue has committed', async () => {
  const kit = await startCounterKit();
  const request = () => openConversation(kit).request('Ask', { n: 4 }, { idempotencyKey: 'order-1', timeout: 0 });
  await expectNoReply(request());
  await serveCounter().drain(kit.connection);
  await kit.api.commit('Clerk', { lock: (await kit.api.receive('Clerk', {})).lock });
  await kit.advance('6d');
  expect((await request()).body).toEqual({ n: 4 });
});

test('await using keeps the side open until a request under its own key has its reply', async () => {
  const kit = await startCounterKit();
  const request = async () => {
    await using conversation = openConversation(kit, { conversation: 'c' });
    return await conversation.request('Ask', { n: 4 }, { idempotencyKey: 'order-1', timeout: 0 });
  };
  await expectNoReply(request());
  await serveCounter().drain(kit.connection);
  expect((await request()).body).toEqual({ n: 4 });
  expect(await reopen(kit, 'c').describe()).toMatchObject({ state: 'ended' });
});

test('a key from before an erasure does not get the reply of the conversation that reuses its handle', async () => {
  const kit = await startCounterKit(serveCounter());
  const request = (n) =>
    openConversation(kit, { conversation: 'c' }).request('Ask', { n }, { idempotencyKey: `order-${n}` });
  await request(1);
  await kit.admin.erase('Clerk', 'c', { force: true });
  await request(2);
  await expect(request(1)).rejects.toMatchObject({ code: 'unknown_conversation' });
});

test('a repeat of an end under its key returns the same unread messages, through any object', async () => {
  const kit = await startCounterKit(serveCounter({ Ask: replyAfterNotes }));
  const conversation = openConversation(kit);
  await conversation.request('Ask', { n: 1 });
  for (const caller of [conversation, reopen(kit, conversation.handle)]) {
    expect(getBodies((await caller.end({ idempotencyKey: 'end-1' })).unread)).toEqual(['x', 'y']);
  }
});

test('await using dead-letters what a rejected end had taken', async () => {
  const kit = await startCounterKit(serveCounter({ Ask: replyAfterNotes, 'parley.Undelivered'() {} }));
  {
    await using conversation = openConversation(kit);
    await conversation.request('Ask', { n: 1 });
    const error = { code: 'failed', description: 'x'.repeat(3001) };
    await expect(conversation.end({ error })).rejects.toMatchObject({ code: 'limit_exceeded', mayHaveApplied: true });
  }
  expect(getBodies((await kit.admin.setAside('Clerk')).messages)).toEqual(['"x"', '"y"']);
});

test('await using dead-letters a message whose take got no response, and its sender is notified', async () => {
  const undelivered = [];
  const Add = (_, ctx) => ctx.reply('Note', 'x');
  const kit = await startCounterKit(serveCounter({ Add, 'parley.Undelivered': ({ body }) => undelivered.push(body) }));
  const proxy = await connectLossy(kit, /\/take$/);
  {
    await using conversation = openConversation(proxy.connection);
    await conversation.send('Add', { n: 1 });
    await expect(conversation.receive({ wait: 10, signal: proxy.signal })).rejects.toMatchObject({
      mayHaveApplied: true,
    });
    proxy.isLossy = false;
  }
  await kit.settle();
  expect(undelivered).toMatchObject([{ about: 1, reason: 'discarded', body: 'x' }]);
});

test('awaitReply does not claim that a request was sent unless the broker has responded', async () => {
  const kit = await startCounterKit();
  const connection = connect({ url: await startProxy(kit.url, async () => {}) });
  const waiting = reopen(connection, 'never-begun').awaitReply(1, { timeout: '50ms' });
  await expect(waiting).rejects.toMatchObject({ code: 'unavailable' });
});
