import { expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/direct.ts';
import { serve } from '../../src/index.ts';
import { startHost } from '../../src/testing.ts';
import { buildLargeBody, buildSayMessages, buildShopCatalog } from '../../test-support/shop-fixture.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { caller, counter, counting } from './counter-app.ts';

/** A host that can be stopped, and started again on the same port. Its engine gets a new address each time. */
async function openRestartableHost(options) {
  let host = await startHost(options);
  onTestFinished(() => host.close());
  const { url } = host;
  async function start() {
    host = await startHost({ ...options, port: Number(new URL(url).port) });
    return host;
  }
  return { url, start, stop: () => host.close() };
}

const beginConversation = (api, conversation, body) =>
  api.transact('Shop', {
    actions: [{ begin: { to: 'Stock', conversation, targetGroup: 'g', messages: buildSayMessages(body) } }],
  });

test('calls fail as unavailable while the host is down, and succeed after it restarts', async () => {
  const { url, start, stop } = await openRestartableHost({ data: createTempDirectory(), catalog: buildShopCatalog() });
  const { api, admin } = connect({ url });
  await beginConversation(api, 'before', 1);
  await stop();

  const calls = [
    beginConversation(api, 'during', 2),
    api.receive('stock', { wait: 1 }),
    api.getState('stock', 'g'),
    admin.queues(),
    connect({ url }).api.getState('stock', 'g'),
  ];
  expect(await Promise.all(calls.map((call) => call.catch(({ code }) => code)))).toEqual(Array(5).fill('unavailable'));

  await start();
  await beginConversation(api, 'after', 3);
  const { messages } = await api.receive('stock', { max: 10 });
  expect(messages.map(({ body }) => body).sort()).toEqual(['1', '3']);
});

test("the first call after a restart succeeds, and a large body goes to the new host's directory", async () => {
  const { url, start, stop } = await openRestartableHost({ catalog: buildShopCatalog() });
  const { api } = connect({ url });
  await beginConversation(api, 'before', 1);
  await stop();
  const host = await start();

  await beginConversation(api, 'after', buildLargeBody('after'));
  expect((await host.api.receive('stock', {})).messages).toMatchObject([
    { body: JSON.stringify(buildLargeBody('after')) },
  ]);
});

test('a worker handles messages that are sent after a restart', async () => {
  const { url, start, stop } = await openRestartableHost({ data: createTempDirectory(), services: [caller, counter] });
  const connection = connect({ url });
  const received = [];
  const worker = serve(counter, { Add: ({ body }) => void received.push(body) }, { onError() {} }).work(connection);
  onTestFinished(() => worker.stop());
  const send = (body) =>
    connection
      .as(caller)
      .conversation(counter, counting, { targetGroup: `${body}` })
      .send('Add', body);

  await send(1);
  await vi.waitFor(async () => expect(await connection.admin.peek('Counter')).toEqual({ messages: [] }), 20_000);
  await stop();
  await start();
  await send(2);
  await vi.waitFor(() => expect(received).toEqual([1, 2]), 20_000);
});
