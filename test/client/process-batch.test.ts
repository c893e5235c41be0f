import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { rawJson, serve } from 'parley-broker';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { stringifyExact } from '../../src/protocol/exact-json.ts';
import { buildAddMessages, buildBatch, counter, serveCounter } from '../../test-support/counter-fixture.ts';
import { createIndexRange } from '../../test-support/ranges.ts';

const getDecision = async (served, messages, state?) => (await served.decide(buildBatch(messages, state))).decision;

describe('state', () => {
  const nonCanonicalState = '{ "n" : 1.0, "id": 9007199254740993 }';

  test('is left out of the commit when handlers only read it, or ignore it', async () => {
    const messages = [{ type: 'Ask', body: { n: 1 } }, { type: 'Note' }];
    expect(await getDecision(serveCounter({ Note() {} }), messages, nonCanonicalState)).not.toHaveProperty('state');
  });

  test('from an older release is migrated by the schema', async () => {
    const state = z.union([z.object({ n: z.int() }), z.int().transform((n) => ({ n }))]);
    expect(await getDecision(serveCounter({ state }), buildAddMessages(1, 1), '5')).toEqual({
      count: 2,
      state: '{"n":7}',
    });
  });

  test('that violates its schema fails the message, with the path of the violation', async () => {
    const decision = await getDecision(serveCounter(), buildAddMessages(1), '{"n":"five"}');
    expect(decision).toEqual({ count: 0, error: expect.stringMatching(/stored state.*n: /) });
  });

  test('that a handler makes invalid fails that message, and is not stored', async () => {
    const served = serveCounter({ Note: (_, ctx) => Object.assign(ctx.state, { n: 0.5 }) });
    const decision = await getDecision(served, [...buildAddMessages(2), { type: 'Note' }]);
    expect(decision).toEqual({ count: 1, state: '{"n":2}', error: expect.stringContaining('new state') });
  });

  test('can be assigned before there is any, but not read', async () => {
    const Note = (_, ctx) => Object.assign(ctx, { state: { n: 10 } });
    const served = serveCounter({ state: z.object({ n: z.int() }), Note });
    expect((await getDecision(served, buildAddMessages(1))).error).toContain('no state yet');
    expect((await getDecision(served, [{ type: 'Note' }, ...buildAddMessages(1)])).state).toBe('{"n":11}');
  });

  test('is removed by null, and the next handler gets the default', async () => {
    const served = serveCounter({ Note: (_, ctx) => Object.assign(ctx, { state: null }) });
    expect((await getDecision(served, [{ type: 'Note' }], '{"n":4}')).state).toBe('null');
    expect((await getDecision(served, [{ type: 'Note' }, ...buildAddMessages(1)], '{"n":4}')).state).toBe('{"n":1}');
  });

  test('does not leak a mutation of a shared default into another group', async () => {
    const served = serveCounter({ state: z.any().default({ list: [[]] }), Add: (_, ctx) => ctx.state.list[0].push(1) });
    await getDecision(served, buildAddMessages(1));
    expect((await getDecision(served, buildAddMessages(1))).state).toBe('{"list":[[1]]}');
  });

  test.each(['9007199254740993', '0.12345678901234567890123'])('is never saved with %s rounded', async (digits) => {
    const decision = await getDecision(
      serveCounter({ state: undefined }),
      buildAddMessages(1),
      `{"n":1,"id":${digits}}`,
    );
    expect(decision).toEqual({ count: 0, error: expect.stringContaining('would round a number') });
  });

  test('keeps a high-precision number through rawState and rawJson, and accepts a double with many digits', async () => {
    const Note = (_, ctx) => Object.assign(ctx, { state: rawJson(ctx.rawState.replace('1.0', '2')) });
    expect((await getDecision(serveCounter({ Note }), [{ type: 'Note' }], nonCanonicalState)).state).toContain(
      '9007199254740993',
    );
    const doubles = '{"n":1,"x":0.10000000000000001,"s":"9007199254740993"}';
    expect(await getDecision(serveCounter({ state: undefined }), buildAddMessages(1), doubles)).not.toHaveProperty(
      'error',
    );
  });

  test.each([Number.NaN, new Set([1]), new Map([[1, 2]]), 1n])('is rejected if JSON would lose %s', async (value) => {
    const served = serveCounter({ state: undefined, Note: (_, ctx) => Object.assign(ctx, { state: { value } }) });
    expect(await getDecision(served, [{ type: 'Note' }])).toEqual({
      count: 0,
      error: expect.stringContaining('TypeError'),
    });
  });

  test('is the same after one batch as after its messages one at a time', async () => {
    const served = serveCounter({
      state: z.object({ seen: z.array(z.unknown()).default([]) }),
      Note: ({ body }, ctx) => ctx.state.seen.push(body, typeof ctx.state.seen.at(-1), new Date(0)),
    });
    const property = fc.property(fc.array(fc.oneof(fc.string(), fc.integer()), { minLength: 1 }), async (bodies) => {
      const messages = bodies.map((body) => ({ type: 'Note', body }));
      let state = 'null';
      for (const message of messages) state = (await getDecision(served, [message], state)).state;
      expect((await getDecision(served, messages)).state).toBe(state);
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });
});

describe('a batch', () => {
  test('commits the messages before a failure, and no effect of the failed handler', async () => {
    const served = serveCounter({
      Note(_, ctx) {
        ctx.state.n = 99;
        ctx.reply('Note', 1);
        throw new Error('boom');
      },
    });
    const decision = await getDecision(served, [...buildAddMessages(1, 2), { type: 'Note' }, ...buildAddMessages(4)]);
    expect(decision).toEqual({ count: 2, state: '{"n":3}', error: 'Error: boom' });
    expect(served.errors).toHaveLength(1);
  });

  test("stops at retryAfter, discarding that handler's effects", async () => {
    const Note = (_, ctx) => [ctx.reply('Note', 1), ctx.retryAfter('5m')];
    const decision = await getDecision(serveCounter({ Note }), [
      ...buildAddMessages(1),
      { type: 'Note' },
      ...buildAddMessages(4),
    ]);
    expect(decision).toEqual({ count: 1, state: '{"n":1}', retryAfter: '5m' });
  });

  test('sends its replies on one conversation as one action, each with its replyTo', async () => {
    const requests = createIndexRange(1000).map((n) => ({ type: 'Ask', body: { n } }));
    const { count, actions } = await getDecision(serveCounter(), requests);
    expect([count, actions.length]).toEqual([1000, 1]);
    expect(actions[0].send.messages.map(({ replyTo }) => replyTo)).toEqual(createIndexRange(1000).map((n) => n + 1));
  });

  test.each([
    ['has no handler', { type: 'Text', body: 'x' }, 'no handler for "Text"'],
    ['is named like a built-in property', { type: 'toString' }, 'no handler for "toString"'],
    ['fails a refinement', { type: 'Even', body: 3 }, 'must be even'],
    ['is from an unknown contract', { type: 'Add', contract: 'Other', body: { n: 1 } }, 'does not know "Add"'],
    ['is for another service', { type: 'Add', service: 'Other', body: { n: 1 } }, 'serveTogether'],
  ])('fails at a message that %s', async (_, message, text) => {
    const decision = await getDecision(serveCounter({ Even() {} }), [...buildAddMessages(1), message]);
    expect(decision).toMatchObject({ count: 1, error: expect.stringContaining(text) });
  });

  test.each([
    [(ctx) => ctx.reply('Totl', { n: 1 }), 'Did you mean "Total"'],
    [(ctx) => ctx.reply('Total', { n: 'one' }), 'does not match its schema'],
    [(ctx) => ctx.send(undefined, 'Note', 1), 'handle first'],
    [(ctx) => ctx.retryAfter('soon'), 'a duration is'],
    [(ctx) => ctx.begin(counter, counter.accepts[0]).send('Total', { n: 1 }), 'may not send'],
  ])('attributes an invalid call to the message being handled: %s', async (call, text) => {
    const decision = await getDecision(serveCounter({ Note: (_, ctx) => call(ctx) }), [
      ...buildAddMessages(1),
      { type: 'Note' },
    ]);
    expect(decision).toMatchObject({ count: 1, error: expect.stringContaining(text) });
  });

  test('is split where a write would modify an item for the second time', async () => {
    const update = (id) => ({ Update: { TableName: 'T', Key: { id: { N: `${id}` } }, UpdateExpression: 'ADD n :n' } });
    const served = serveCounter({ Add: ({ body }, ctx) => ctx.write(update(body.n)) });
    expect(await served.decide(buildBatch(buildAddMessages(1, 2, 1)))).toEqual({
      decision: { count: 2 },
      writes: [1, 2].map(update),
    });
  });

  test('continues past a parley.End for a conversation that it has just ended', async () => {
    const served = serveCounter({ Note: (_, ctx) => ctx.end() });
    const messages = [{ type: 'Note' }, { type: 'parley.End' }, { ...buildAddMessages(1)[0], conversation: 'd' }];
    expect(await getDecision(served, messages)).toEqual({
      count: 3,
      state: '{"n":1}',
      actions: [{ end: { conversation: 'c' } }],
    });
  });
});

describe('a pushed event', () => {
  const raw = '{"id": 9007199254740993}';
  const text = stringifyExact(buildBatch([{ type: 'Note', raw }]));
  const echo = serveCounter({ Note: (message, ctx) => ctx.reply('Note', rawJson(message.raw)) });

  test.each([{ raw: text }, { rawGzip: gzipSync(text).toString('base64') }])('keeps exact text', async (exact) => {
    expect(await echo({ ...JSON.parse(text), ...exact })).toContain(`"body":${raw}`);
  });

  test('needs no exact text where parsing changed nothing', async () => {
    const event = JSON.parse(stringifyExact(buildBatch(buildAddMessages(2), '{"n":1}')));
    expect(JSON.parse(await serveCounter()(event))).toEqual({ count: 1, state: { n: 3 } });
  });

  test('commits the handled messages when the function nears its timeout', async () => {
    let remainingMs = 60_000;
    const served = serveCounter({
      Add({ body }) {
        if (body.n === 2) remainingMs = 500;
      },
    });
    const response = await served(
      { raw: stringifyExact(buildBatch(buildAddMessages(1, 2, 3))) },
      { getRemainingTimeInMillis: () => remainingMs },
    );
    expect(JSON.parse(response)).toEqual({ count: 2 });
  });

  test('fails a handler that writes, since the write could not be committed', async () => {
    const served = serveCounter({ Add: (_, ctx) => ctx.write({ Put: { TableName: 'T', Item: {} } }) });
    const response = JSON.parse(await served({ raw: stringifyExact(buildBatch(buildAddMessages(1))) }));
    expect(response).toEqual({ count: 0, error: expect.stringContaining('pull mode') });
  });

  test('from anything but Parley is rejected', async () => {
    await expect(serveCounter()({ Records: [] })).rejects.toThrow('did not come from Parley');
  });
});

test.each([
  [{ Ad() {} }, 'Did you mean "Add"'],
  [{ 'parley.timer'() {} }, 'Did you mean "parley.Timer"'],
  [{ Add: 1 }, 'not a function'],
  [{ state: { type: 'object' } }, 'Standard Schema'],
])('serve rejects the handlers %o immediately', (handlers, text) => {
  expect(() => serve(counter, handlers)).toThrow(text);
});
