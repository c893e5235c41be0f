import { connect, limits, rawJson } from 'parley-broker';
import { describe, expect, test } from 'vitest';
import {
  buildAddMessages,
  buildBatch,
  counter,
  counterContract,
  getFailedEvents,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { getEvents } from '../../test-support/test-kit.ts';

describe("a handler's timer", () => {
  function createReminders() {
    const fired = [];
    const handlers = {
      Add: (_, ctx) => ctx.timer({ after: '10m' }),
      'parley.Timer': (_, ctx) => fired.push(ctx.group) === 1 && ctx.timer({ after: '10m' }),
    };
    return { fired, served: serveCounter(handlers) };
  }

  test('is handled after a fire-and-forget sender, and then the side ends', async () => {
    const { fired, served } = createReminders();
    const kit = await startCounterKit(served);
    const conversation = openConversation(kit, { end: true });
    await conversation.send('Add', { n: 1 });
    await kit.advance('15m');
    expect([fired.length, (await conversation.describe()).state]).toEqual([1, 'ended']);
    await kit.advance('10m');
    expect([fired.length, (await conversation.describe()).state]).toEqual([2, 'closed']);
  });

  test('is cancelled by any other end, which is reported', async () => {
    const { fired, served } = createReminders();
    const kit = await startCounterKit(served);
    const conversation = openConversation(kit);
    await conversation.send('Add', { n: 1 });
    await conversation.end();
    await kit.advance('1h');
    expect(fired).toEqual([]);
    expect(getEvents(kit, 'timers_cancelled')).toMatchObject([{ service: 'Counter', count: 1 }]);
  });
});

describe('a body', () => {
  test.each([
    ['an Error', new Error('lost')],
    ['an Error', Object.assign(new Error('lost'), { code: 'E1' })],
    ['an ArrayBuffer', new ArrayBuffer(2)],
    ['a RegExp', /x/],
    ['an invalid Date', new Date('never')],
    ['a Uint8Array', new Uint8Array([1])],
    ['a WeakMap', new WeakMap()],
    ['a URLSearchParams', new URLSearchParams('a=1')],
    ['a function', () => 1],
  ])('with %s is rejected with its path', async (name, value) => {
    const conversation = openConversation(connect({ url: 'http://127.0.0.1:1' }));
    await expect(conversation.send('Note', { lines: [{ parts: [1, value] }] })).rejects.toThrow(
      `has ${name} at "lines[0].parts[1]"`,
    );
  });

  test('keeps what JSON can hold', async () => {
    const kit = await startCounterKit();
    class Point {
      x = 1;
    }
    await openConversation(kit).send('Note', [
      new Date(0),
      new Point(),
      new URL('http://a/'),
      Object.create(null),
      { a: undefined },
    ]);
    const [{ body }] = (await kit.admin.peek('Counter')).messages;
    expect(body).toBe('["1970-01-01T00:00:00.000Z",{"x":1},"http://a/",{},{}]');
  });
});

test.each([
  ['600 messages on each of two conversations', 2, 600],
  ['2,500 messages on one conversation', 1, 2500],
])('a handler can send %s', async (_, conversationCount, messageCount) => {
  const Even = (_message, ctx) => {
    for (const index of createIndexRange(conversationCount)) {
      const staged = ctx.begin(counter, counterContract, { targetGroup: `sum${index}` });
      for (const _ of createIndexRange(messageCount)) staged.send('Add', { n: 1 });
    }
  };
  const kit = await startCounterKit(serveCounter({ Even }));
  await openConversation(kit).send('Even', 2);
  await kit.settle();
  expect(getFailedEvents(kit)).toEqual([]);
  for (const index of createIndexRange(conversationCount)) {
    expect(await kit.queue(counter).state(`sum${index}`)).toEqual({ n: messageCount });
  }
});

test("a batch's replies on one conversation may number over 1,000", async () => {
  const kit = await startCounterKit(
    serveCounter({ Add: (_, ctx) => createIndexRange(600).map((n) => ctx.reply('Note', n)) }),
  );
  await openConversation(kit).sendAll(buildAddMessages(1, 2, 3));
  await kit.settle();
  expect([getFailedEvents(kit), (await kit.admin.queue('Clerk')).depth.count]).toEqual([[], 1800]);
});

test("a pushed handler's echo of 3.7 MiB of dense quotes fits in Lambda's 6 MB response", async () => {
  const served = serveCounter({ Note: ({ raw }, ctx) => ctx.reply('Note', rawJson(raw)) });
  // Parsing would change 1.0, so the response has to carry the exact text.
  const body = `[${'"",'.repeat(1_293_000)}1.0]`;
  const raw = JSON.stringify({ ...buildBatch([{ type: 'Note', raw: 'BODY' }]), state: null }).replace('"BODY"', body);
  const response = await served({ raw });
  expect(served.errors).toEqual([]);
  expect(Buffer.byteLength(JSON.stringify(response))).toBeLessThan(6 * 1024 * 1024);
});

describe.each(['push', 'worker'])('in a %s handler', (reader) => {
  async function sendAndProcess(handlers, send) {
    const served = serveCounter(handlers);
    const kit = await startCounterKit(...(reader === 'push' ? [served] : []));
    const conversation = openConversation(kit);
    await send(conversation);
    await (reader === 'push' ? kit.settle() : served.drain(connect({ url: kit.url })));
    expect([getFailedEvents(kit), served.errors]).toEqual([[], []]);
    return conversation;
  }

  test.each([
    ['3.7 MiB of dense quotes', `[${'"",'.repeat(1_293_000)}1.0]`],
    ['the largest size', JSON.stringify('"'.repeat(limits.requestBytes / 2 - 16))],
  ])('a body of %s can be echoed', async (_, text) => {
    const Note = ({ raw }, ctx) => {
      ctx.state.n = 1;
      ctx.reply('Note', rawJson(raw));
    };
    const conversation = await sendAndProcess({ Note }, (sender) => sender.send('Note', rawJson(text)));
    expect((await conversation.receive()).raw === text).toBe(true);
  });

  test('each message that is sent carries the traceparent of the one being handled', async () => {
    const traceparents = [1, 2].map((n) => `00-${String(n).repeat(32)}-${'3'.repeat(16)}-01`);
    const conversation = await sendAndProcess({ Add: (_, ctx) => ctx.reply('Note', 1) }, async (sender) => {
      await Promise.all(
        [...traceparents, undefined].map((traceparent) => sender.send('Add', { n: 1 }, { traceparent })),
      );
    });
    const replies = [await conversation.receive(), await conversation.receive(), await conversation.receive()];
    expect(replies.map(({ traceparent }) => traceparent)).toEqual([...traceparents, undefined]);
  });
});
