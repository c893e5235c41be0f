import { connect, NoReply } from 'parley-broker';
import { describe, expect, test, vi } from 'vitest';
import {
  clerk,
  counter,
  counterContract,
  openConversation,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { skipToTimeout, useFakeTimeouts } from '../../test-support/fake-timers.ts';
import { passThrough, startProxy } from '../../test-support/proxy.ts';

/** Well below the transport's response timeout of 35 s. */
const TEST_OPTIONS = { timeout: 15_000 };

/** A connection on which each request whose path matches gets no response. */
async function connectStalled(stalledPaths: RegExp, connectOptions = {}) {
  const kit = await startCounterKit();
  const stall = vi.fn();
  const url = await startProxy(kit.url, (call) => (stalledPaths.test(call.path) ? stall() : passThrough(call)));
  return { getStalledCount: () => stall.mock.calls.length, connection: connect({ url, ...connectOptions }) };
}

describe('request', TEST_OPTIONS, () => {
  test('throws NoReply at its timeout when the wait for the reply stalls', async () => {
    const { connection, getStalledCount } = await connectStalled(/^\/queues/);
    useFakeTimeouts();
    const request = openConversation(connection).request('Ask', { n: 1 }, { timeout: '10s' });
    const error = await skipToTimeout(request, () => getStalledCount() > 0).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(NoReply);
    expect(error.message).toContain('It was sent');
  });

  test('reports that it may have been sent when the send stalls until its timeout', async () => {
    const { connection } = await connectStalled(/transactions/);
    await expect(openConversation(connection).request('Ask', { n: 1 }, { timeout: '200ms' })).rejects.toMatchObject({
      code: 'unavailable',
      mayHaveApplied: true,
      message: expect.stringContaining('timeout of 0.2 s. The request may have been sent'),
    });
  });

  test('aborts with its signal while the send stalls', async () => {
    const { connection, getStalledCount } = await connectStalled(/transactions/);
    const controller = new AbortController();
    const requesting = openConversation(connection).request('Ask', { n: 1 }, { signal: controller.signal });
    await vi.waitUntil(getStalledCount, TEST_OPTIONS);
    controller.abort('enough');
    await expect(requesting).rejects.toMatchObject({ mayHaveApplied: true, cause: 'enough' });
  });

  test('reports that it was not sent when it times out behind an earlier write', async () => {
    const { connection } = await connectStalled(/transactions/);
    const conversation = openConversation(connection);
    const controller = new AbortController();
    const first = conversation.send('Add', { n: 1 }, { signal: controller.signal }).catch(() => {});
    await expect(conversation.request('Ask', { n: 1 }, { timeout: '50ms' })).rejects.toMatchObject({
      mayHaveApplied: false,
    });
    controller.abort();
    await first;
  });
});

const reopen = (connection) => connection.as(clerk).reopen('order-1', counterContract);
const calls = {
  begin: (connection, callOptions) => openConversation(connection).begin(callOptions),
  send: (connection, callOptions) => reopen(connection).send('Add', { n: 1 }, callOptions),
  sendAll: (connection, callOptions) => reopen(connection).sendAll([{ type: 'Note', body: 1 }], callOptions),
  timer: (connection, callOptions) => reopen(connection).timer({ after: 1 }, callOptions),
  move: (connection, callOptions) => reopen(connection).move('desk', callOptions),
  end: (connection, callOptions) => reopen(connection).end(callOptions),
  receive: (connection, callOptions) => reopen(connection).receive(callOptions),
  status: (connection, callOptions) => reopen(connection).status(1, callOptions),
  describe: (connection, callOptions) => reopen(connection).describe(callOptions),
  transaction: (connection, callOptions) =>
    connection.as(clerk).transaction((tx) => tx.reopen('order-1', counterContract).end(), callOptions),
  state: (connection, callOptions) => connection.queue(counter).state('g', undefined, callOptions),
  setState: (connection, callOptions) => connection.queue(counter).setState('g', 1, callOptions),
};

test.each(Object.keys(calls))(
  '%s ends at its timeout, at its signal, and at the default timeout',
  TEST_OPTIONS,
  async (name) => {
    const { connection, getStalledCount } = await connectStalled(/./, { timeout: '1s' });
    const controller = new AbortController();
    const aborted = calls[name](connection, { signal: controller.signal, timeout: '1h' }).catch(
      (error) => error.cause ?? error,
    );
    await vi.waitUntil(getStalledCount, TEST_OPTIONS);
    controller.abort('enough');
    expect(await aborted).toBe('enough');
    await expect(calls[name](connection, { timeout: '50ms' })).rejects.toThrow('timeout of 0.05 s');

    useFakeTimeouts();
    const previousCount = getStalledCount();
    const timedOut = skipToTimeout(calls[name](connection), () => getStalledCount() > previousCount);
    await expect(timedOut).rejects.toThrow('timeout of 1 s');
  },
);

test("the untyped calls end at the connection's timeout", TEST_OPTIONS, async () => {
  const { connection } = await connectStalled(/./, { timeout: '50ms' });
  await expect(connection.admin.queues()).rejects.toMatchObject({ code: 'unavailable', mayHaveApplied: false });
  await expect(connection.admin.pause('Counter')).rejects.toMatchObject({ code: 'unavailable', mayHaveApplied: true });
  await expect(connection.api.receive('Counter', {})).rejects.toMatchObject({ code: 'unavailable' });
});

test('a timeout of over 25 days does not fire immediately', async () => {
  const kit = await startCounterKit();
  expect(await openConversation(connect({ url: kit.url })).send('Add', { n: 1 }, { timeout: '1y' })).toEqual({
    sequence: 1,
  });
});

test('a timeout that is not a duration is rejected by name, and nothing is sent', async () => {
  const kit = await startCounterKit();
  await expect(openConversation(kit).send('Add', { n: 1 }, { timeout: '5 minutes' })).rejects.toThrow(
    'timeout is "5 minutes"',
  );
  expect((await kit.admin.queue('Counter')).depth.count).toBe(0);
});
