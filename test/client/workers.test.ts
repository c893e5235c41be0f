import { connect, ParleyError } from 'parley-broker';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { createBroker } from '../../src/broker/broker.ts';
import {
  buildAddMessages,
  counter,
  getFailedEvents,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { passThrough, startProxy } from '../../test-support/proxy.ts';
import { overrideStore } from '../../test-support/wrap-ports.ts';

afterEach(() => vi.restoreAllMocks());
const TEST_OPTIONS = { timeout: 15_000 };
const hang = () => new Promise(() => {});

describe('stop', TEST_OPTIONS, () => {
  test('releases a batch whose response is in flight, with no failure', async () => {
    const kit = await startCounterKit();
    const [locked, stopped] = [Promise.withResolvers(), Promise.withResolvers()];
    const url = await startProxy(kit.url, async (call) => {
      if (!call.path.endsWith('/receive')) return passThrough(call);
      const { respond } = await call.forward();
      locked.resolve();
      await stopped.promise;
      respond();
    });
    await openConversation(kit).send('Add', { n: 1 });
    const Add = vi.fn();
    const worker = serveCounter({ Add }).work(connect({ url }));
    await locked.promise;
    const stopping = worker.stop();
    stopped.resolve();
    await stopping;
    expect(await kit.api.receive('Counter', {})).toMatchObject({ attempt: 1 });
    expect(Add).not.toHaveBeenCalled();
  });

  test('ends a receive that is waiting on the embedded host', async () => {
    const kit = await startCounterKit();
    const [arrived, responded] = [Promise.withResolvers(), Promise.withResolvers()];
    const url = await startProxy(kit.url, async (call) => {
      if (!call.path.endsWith('/receive')) return passThrough(call);
      arrived.resolve();
      const { status, respond } = await call.forward();
      responded.resolve(status);
      respond();
    });
    const worker = serveCounter().work(connect({ url }));
    await arrived.promise;
    await worker.stop();
    expect(await responded.promise).toBe(204);
  });

  test('abandons a handler at stopTimeout, commits those before it and counts no failure', async () => {
    const kit = await startCounterKit();
    await openConversation(kit).sendAll(buildAddMessages(1, 2, 4));
    const entered = Promise.withResolvers();
    const Add = ({ body }, ctx) => {
      ctx.state.n += body.n;
      return body.n === 2 ? [entered.resolve(ctx.signal), hang()][1] : undefined;
    };
    const worker = serveCounter({ Add }).work(kit.connection, { stopTimeout: '20ms' });
    const signal = await entered.promise;
    await worker.stop();
    expect(signal.reason.name).toBe('AbortError');
    expect(await kit.api.receive('Counter', {})).toMatchObject({
      attempt: 1,
      state: '{"n":1}',
      messages: [{ sequence: 2 }],
    });
  });
});

test('a message whose receive lost its response has no failure counted', TEST_OPTIONS, async () => {
  const kit = await startCounterKit();
  await kit.admin.applyCatalog({ queues: { Counter: { targetGroups: 'named', maxAttempts: 1, onPoison: 'end' } } });
  await openConversation(kit).send('Add', { n: 1 });
  const url = await startProxy(kit.url, (call) => call.forward().then(call.disconnect));
  await expect(serveCounter().drain(connect({ url }))).rejects.toMatchObject({ code: 'unavailable' });
  await kit.advance('2m');
  await serveCounter().drain(kit.connection);
  expect(await kit.queue(counter).state('g')).toEqual({ n: 1 });
  expect(getFailedEvents(kit)).toEqual([]);
});

describe('a handler that never settles', TEST_OPTIONS, () => {
  test('fails at the timeout, and the worker continues with other groups', async () => {
    const kit = await startCounterKit();
    const conversation = openConversation(kit);
    await conversation.sendAll(buildAddMessages(1, 2));
    await openConversation(kit, { targetGroup: 'other' }).send('Add', { n: 4 });
    let hungContext;
    const served = serveCounter({
      Add({ body }, ctx) {
        ctx.state.n += body.n;
        if (body.n !== 2) return;
        hungContext = ctx;
        return hang();
      },
    });
    await served.drain(kit.connection, { timeout: '200ms' });

    expect([await kit.queue(counter).state('g'), await kit.queue(counter).state('other')]).toEqual([
      { n: 1 },
      { n: 4 },
    ]);
    const { far } = await kit.admin.inspect('Clerk', conversation.handle);
    expect(far.failure).toMatchObject({ attempts: 1, error: expect.stringContaining('timeout of 0.2 s') });
    expect(served.errors).toEqual([hungContext.signal.reason]);
    expect(() => hungContext.reply('Note', 'late')).toThrow('too late');
  });

  test('has its signal aborted when a pushed function is about to time out', async () => {
    const Add = (_, { signal }) =>
      new Promise((_resolve, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    const kit = await startCounterKit(serveCounter({ Add }, { activation: { timeout: 1 } }));
    const conversation = openConversation(kit);
    await conversation.send('Add', { n: 1 });
    await kit.settle();
    expect((await kit.admin.inspect('Clerk', conversation.handle)).far.failure.error).toContain('about to time out');
  });
});

test.each([
  ['throws', () => JSON.parse('{')],
  ['rejects', async () => JSON.parse('{')],
])('an onError that %s is logged, the failure counts and the worker continues', TEST_OPTIONS, async (_, onError) => {
  const kit = await startCounterKit();
  const log = vi.spyOn(console, 'error').mockImplementation(() => {});
  const conversation = openConversation(kit);
  await conversation.send('Even', 2);
  await openConversation(kit, { targetGroup: 'other' }).send('Add', { n: 4 });
  await serveCounter({ Even: () => Promise.reject(new Error('Declined')) }, { onError }).drain(kit.connection);

  expect((await kit.admin.inspect('Clerk', conversation.handle)).far.failure).toMatchObject({
    attempts: 1,
    error: 'Error: Declined',
  });
  expect(await kit.queue(counter).state('other')).toEqual({ n: 4 });
  expect(log).toHaveBeenCalledWith('%s', 'The onError callback failed:', expect.any(SyntaxError));
});

test.each([
  [
    new TypeError('fetch failed', { cause: new Error('connect ECONNREFUSED') }),
    'TypeError: fetch failed (cause: Error: connect ECONNREFUSED)',
  ],
  [new AggregateError([new RangeError('one'), 'two']), 'AggregateError: [RangeError: one; two]'],
  [{ code: 7 }, '{"code":7}'],
])('the stored failure for %s has its cause and its errors', async (thrown, expected) => {
  const kit = await startCounterKit(serveCounter({ Add: () => Promise.reject(thrown) }));
  const conversation = openConversation(kit);
  await conversation.send('Add', { n: 1 });
  await kit.settle();
  expect((await kit.admin.inspect('Clerk', conversation.handle)).far.failure.error).toBe(expected);
});

test('a direct worker with a missing grant rejects done with the cause', TEST_OPTIONS, async () => {
  const kit = await startCounterKit();
  const denied = Object.assign(new Error('not authorized to perform: dynamodb:Query'), {
    name: 'AccessDeniedException',
  });
  const { api } = createBroker({
    ...kit.ports,
    store: overrideStore(kit.ports.store, { queryIndex: () => Promise.reject(denied) }),
  });
  await expect(serveCounter().work({ api }).done).rejects.toMatchObject({
    code: 'storage_failed',
    transient: false,
    message: expect.stringContaining('dynamodb:Query'),
    cause: denied,
  });
});

test('a worker repeats a commit through an outage, and runs the handler once', TEST_OPTIONS, async () => {
  const kit = await startCounterKit();
  await openConversation(kit).send('Add', { n: 1 });
  let commitCount = 0;
  const commit = (...args) =>
    ++commitCount <= 8 ? Promise.reject(new ParleyError('unavailable', 'Down.')) : kit.api.commit(...args);
  const { runtime } = kit.connection;
  const sleep = (ms, signal) => runtime.sleep(ms === 1000 ? 0 : ms, signal);
  const Add = vi.fn((_, ctx) => ctx.state.n++);
  await serveCounter({ Add }).drain({ api: { ...kit.api, commit }, runtime: { ...runtime, sleep } });
  expect([Add.mock.calls.length, await kit.queue(counter).state('g')]).toEqual([1, { n: 1 }]);
});
