import { contract, rawJson, serve, serveTogether, service } from 'parley-broker';
import { describe, expect, test } from 'vitest';
import {
  buildAddMessages,
  clerk,
  counter,
  counterContract,
  getFailedEvents,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { startTestKit } from '../../test-support/test-kit.ts';

const describeDeadLetters = async (kit, queue) =>
  (await kit.admin.setAside(queue)).messages.map(({ type, reason }) => `${type} ${reason}`).sort();

describe('a failing handler', () => {
  test('that sends, throws and then succeeds leaves only the second attempt’s sends and state', async () => {
    const served = serveCounter({
      Add(_, ctx) {
        ctx.state.n++;
        ctx.reply('Note', ctx.attempt);
        if (ctx.attempt === 1) throw new Error('once');
      },
    });
    const kit = await startCounterKit(served);
    const conversation = openConversation(kit);
    await conversation.send('Add', { n: 1 });
    await kit.advance('10s');

    expect(await conversation.receive()).toMatchObject({ body: 2, sequence: 1 });
    expect(await conversation.receive()).toBeUndefined();
    expect(await kit.queue(counter).state('g')).toEqual({ n: 1 });
  });

  test('runs again in a warm reader, before any later message', async () => {
    const handled = [];
    const Add = ({ body }) => {
      if (handled.push(body.n) < 3) throw new Error('not yet');
    };
    const kit = await startCounterKit(serveCounter({ Add }));
    await openConversation(kit).sendAll(buildAddMessages(1, 2, 3));
    await kit.advance('1m');
    expect(handled).toEqual([1, 1, 1, 2, 3]);
  });

  test('blocks only its own conversation', async () => {
    const kit = await startCounterKit();
    await openConversation(kit).send('Text', 'nobody handles this');
    for (const _ of createIndexRange(40)) await openConversation(kit).send('Add', { n: 1 });
    await kit.activate(serveCounter());
    await kit.settle();
    expect(await kit.queue(counter).state('g')).toEqual({ n: 40 });
    expect(getFailedEvents(kit)).toHaveLength(1);
  });
});

test('a reply from a promise that was never awaited throws, and is not sent', async () => {
  const released = Promise.withResolvers();
  let unawaitedReply: Promise<unknown>;
  let savedContext: unknown;
  const Add = (_, ctx) => {
    savedContext = ctx;
    unawaitedReply = released.promise.then(() => ctx.reply('Note', 'late'));
  };
  const kit = await startCounterKit(serveCounter({ Add }));
  const conversation = openConversation(kit);
  await conversation.send('Add', { n: 1 });
  await kit.settle();
  released.resolve();

  await expect(unawaitedReply).rejects.toThrow('too late to be committed');
  expect(await conversation.receive()).toBeUndefined();
  const calls = [
    () => savedContext.state,
    () => Object.assign(savedContext, { state: {} }),
    () => savedContext.send('c', 'Note', 1),
    () => savedContext.begin(counter, counterContract),
    () => savedContext.end(),
    () => savedContext.timer({ after: 1 }),
    () => savedContext.move('h'),
    () => savedContext.retryAfter(1),
    () => savedContext.setAside(),
    () => savedContext.write({}),
  ];
  for (const call of calls) expect(call).toThrow('too late to be committed');
});

test('retryAfter redelivers the message later, with no failure counted', async () => {
  let isReady = false;
  const kit = await startCounterKit(serveCounter({ Add: (_, ctx) => isReady || ctx.retryAfter('1h') }));
  const conversation = openConversation(kit);
  const sent = await conversation.send('Add', { n: 1 });
  await kit.settle();
  isReady = true;
  await kit.advance('59m');
  expect((await conversation.status(sent)).status).toBe('queued');
  await kit.advance('2m');
  expect((await conversation.status(sent)).status).toBe('processed');
  expect(getFailedEvents(kit)).toEqual([]);
});

test('bodies, and state that is only read, pass through a pushed function byte for byte', async () => {
  const exact = '{ "n": 1.0, "id": 9007199254740993, "s": "\\u0041" }';
  const kit = await startCounterKit(
    serveCounter({ Note: ({ raw }, ctx) => ctx.state.n && ctx.reply('Note', rawJson(raw)) }),
  );
  await kit.queue(counter).setState('g', rawJson(exact));
  expect((await openConversation(kit).request('Note', rawJson(exact))).raw).toBe(exact);
  expect(await kit.queue(counter).rawState('g')).toBe(exact);
});

describe('a batch that would overflow its transaction commits in parts', () => {
  const fanOut = (ctx, n) =>
    createIndexRange(n).map(() => ctx.begin(counter, counterContract, { targetGroup: 'other' }));

  test.each([
    ['conversations', 6, (ctx) => fanOut(ctx, 12)],
    ['messages', 4, (ctx) => createIndexRange(400).map((n) => ctx.reply('Note', n))],
    ['bytes', 3, (ctx) => ctx.reply('Text', 'é'.repeat(800_000))],
    ['bytes that escaping doubles', 2, (ctx) => ctx.reply('Text', '"'.repeat(1_900_000))],
    ['items', 200, (ctx) => ctx.setAside()],
  ])('by %s', async (_, count, applyEffect) => {
    const served = serveCounter({ Add: (_, ctx) => [ctx.state.n++, applyEffect(ctx)] }, { activation: { max: 1000 } });
    const kit = await startCounterKit(served);
    await openConversation(kit).sendAll(buildAddMessages(...createIndexRange(count)));
    await kit.settle();
    expect(await kit.queue(counter).state('g')).toEqual({ n: count });
    expect([getFailedEvents(kit), served.errors]).toEqual([[], []]);
  });

  test('by conversations that each reply, begin another and end', async () => {
    const kit = await startCounterKit();
    for (const n of createIndexRange(40)) await openConversation(kit).send('Ask', { n });
    const served = serveCounter({
      Ask({ body }, ctx) {
        ctx.reply('Total', body);
        ctx.begin(counter, counterContract, { targetGroup: 'other', end: true }).send('Add', { n: 1 });
        ctx.end();
      },
    });
    await served.drain(kit.connection);
    await kit.activate(served);
    await kit.settle();
    expect(await kit.queue(counter).state('other')).toEqual({ n: 40 });
    expect([getFailedEvents(kit), served.errors]).toEqual([[], []]);
  });

  test.each([
    ['conversationsPerTransaction', (ctx) => fanOut(ctx, 32)],
    ['stateBytes', (ctx) => Object.assign(ctx.state, { pad: 'x'.repeat(70_000) })],
  ])('and one message past %s fails alone, by name', async (limit, applyEffect) => {
    const served = serveCounter({ Note: (_, ctx) => applyEffect(ctx) });
    const kit = await startCounterKit(served);
    await openConversation(kit).sendAll([...buildAddMessages(1, 2), { type: 'Note' }]);
    await kit.settle();
    expect(await kit.queue(counter).state('g')).toEqual({ n: 3 });
    expect(served.errors).toMatchObject([{ code: 'limit_exceeded', message: expect.stringContaining(limit) }]);
  });
});

describe('later messages of a conversation in the same batch', () => {
  const messages = [...buildAddMessages(1), { type: 'Note' }, ...buildAddMessages(10)];

  test('are not handled once a handler has ended it', async () => {
    const kit = await startCounterKit(serveCounter({ Note: (_, ctx) => ctx.end() }));
    const conversation = openConversation(kit);
    await conversation.sendAll(messages);
    await kit.settle();
    expect(await kit.queue(counter).state('g')).toEqual({ n: 1 });
    expect((await conversation.status(3)).status).toBe('discarded');
    expect(await conversation.receive()).toMatchObject({ type: 'parley.Undelivered', body: { about: 3 } });
  });

  test('are handled with the new group’s state once a handler has moved it', async () => {
    const kit = await startCounterKit(serveCounter({ Note: (_, ctx) => ctx.move('h') }));
    await openConversation(kit).sendAll(messages);
    await kit.settle();
    expect([await kit.queue(counter).state('g'), await kit.queue(counter).state('h')]).toEqual([{ n: 1 }, { n: 10 }]);
  });
});

describe('system messages with no handler', () => {
  test.each([
    [undefined, []],
    [{ code: 'oops', description: 'gave up' }, ['parley.Error unhandled']],
  ])('end this side when the other side ends with the error %o', async (error, expectedDeadLetters) => {
    const kit = await startCounterKit(serveCounter());
    const conversation = openConversation(kit);
    await conversation.send('Add', { n: 1 });
    await conversation.end({ error });
    await kit.settle();
    expect((await conversation.describe()).state).toBe('closed');
    expect(await describeDeadLetters(kit, 'Counter')).toEqual(expectedDeadLetters);
  });

  test('are dead-lettered, and leave the conversation open', async () => {
    const kit = await startCounterKit(serve(clerk, {}));
    const conversation = openConversation(kit);
    await conversation.send('Ask', { n: 1 });
    await conversation.timer({ after: '1m' });
    await kit.advance('2h');
    expect(await describeDeadLetters(kit, 'Clerk')).toEqual([
      'parley.ReplyTimeout unhandled',
      'parley.Timer unhandled',
    ]);
    expect((await conversation.describe()).state).toBe('open');
  });

  test('cause no failure on a side that has already ended', async () => {
    const kit = await startCounterKit();
    const conversation = openConversation(kit);
    await conversation.sendAll([{ type: 'Note' }, ...buildAddMessages(1)]);
    await conversation.end();
    await kit.activate(serveCounter({ Note: (_, ctx) => ctx.end() }));
    await kit.activate(serve(clerk, {}));
    await kit.settle();
    expect(await describeDeadLetters(kit, 'Clerk')).toEqual(['parley.Undelivered unhandled']);
    expect(getFailedEvents(kit)).toEqual([]);
  });
});

test('a timer that is set 40 times in a row fires 40 times', async () => {
  const Add = (_, ctx) => ctx.timer({ name: 'tick', after: '1d' });
  const onTimer = ({ body }, ctx) => ++ctx.state.n < 40 && ctx.timer({ name: body.name, after: '1d' });
  const kit = await startCounterKit(serveCounter({ Add, 'parley.Timer': onTimer }));
  await openConversation(kit).send('Add', { n: 1 });
  await kit.advance('50d');
  expect(await kit.queue(counter).state('g')).toEqual({ n: 40 });
});

test('two activated services reply to each other 40 times', async () => {
  const clerkHandler = serve(clerk, { Total: ({ body }, ctx) => body.n < 40 && ctx.reply('Ask', body) });
  const kit = await startCounterKit(
    serveCounter({ Ask: (_, ctx) => ctx.reply('Total', { n: ++ctx.state.n }) }),
    clerkHandler,
  );
  await openConversation(kit).send('Ask', { n: 0 });
  await kit.settle();
  expect(await kit.queue(counter).state('g')).toEqual({ n: 40 });
});

test('services that share a queue share a batch and a group, and each replies as itself', async () => {
  const ping = contract('Ping', { Ping: { sentBy: 'initiator' }, Pong: { sentBy: 'target', format: 'json' } });
  const caller = service('Caller', { initiates: [ping] });
  const targets = ['Left', 'Right'].map((name) =>
    service(name, { accepts: [ping], queue: 'both', targetGroups: 'named' }),
  );
  const Ping = (_, ctx) => {
    ctx.state = (ctx.state ?? 0) + 1;
    ctx.reply('Pong', ctx.state);
  };
  const kit = await startTestKit({ services: [caller, ...targets] });
  const conversations = targets.map((target) => kit.as(caller).conversation(target, ping, { targetGroup: 'g' }));
  for (const conversation of conversations) await conversation.send('Ping');
  const served = serveTogether(
    targets.map((definition) => serve(definition, { Ping }, { activation: { maxReaders: 3 } })),
  );
  expect([served.queues, served.activation]).toEqual([['both'], { maxReaders: 3 }]);
  await served.drain(kit.connection);

  const replies = await Promise.all(conversations.map((conversation) => conversation.receive()));
  expect(replies.map(({ from }) => from)).toEqual(['Left', 'Right']);
  expect(replies.map(({ body }) => body).sort()).toEqual([1, 2]);
});
