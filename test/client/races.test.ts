import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'parley-broker';
import { expect, test, vi } from 'vitest';
import { createBroker } from '../../src/broker/broker.ts';
import {
  clerk,
  counter,
  counterContract,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { type ProxiedCall, passThrough, startProxy } from '../../test-support/proxy.ts';
import { startTestKit } from '../../test-support/test-kit.ts';

test.each([
  ['applied', true, undefined, { n: 3 }],
  ['was lost', false, { n: 3 }, undefined],
])('one receive gets the reply of an aborted request whose take %s', async (_, isApplied, otherBody, ownBody) => {
  const kit = await startCounterKit(serveCounter());
  const conversation = await openConversation(kit).begin();
  const controller = new AbortController();
  const url = await startProxy(kit.url, async (call) => {
    if (controller.signal.aborted || !call.path.endsWith('/take')) return passThrough(call);
    if (isApplied) await call.forward();
    controller.abort();
  });
  const proxied = connect({ url }).as(clerk).reopen(conversation.handle, counterContract);
  await expect(proxied.request('Ask', { n: 3 }, { signal: controller.signal })).rejects.toThrow();
  await kit.api.unreserve('Clerk', { service: 'Clerk', conversation: conversation.handle, replyTo: 1 });

  expect((await conversation.receive())?.body).toEqual(otherBody);
  expect((await proxied.receive())?.body).toEqual(ownBody);
});

test.each([
  ['Ask', { n: 1 }, { type: 'Total', body: '{"n":1}', replyTo: 1 }],
  ['Note', 'ping', { type: 'Note', body: '"pong"' }],
])('a waiting reader does not receive the reply to %s that another process reserved', async (type, body, reply) => {
  let otherProcess: ReturnType<typeof createBroker>;
  const kit = await startTestKit({
    services: [counter, clerk],
    wrapPorts(ports) {
      otherProcess = createBroker(ports);
      return ports;
    },
  });
  // The kit's process now has a cached copy of the initiator's endpoint, with no reservation.
  const { handle: conversation } = await openConversation(kit).begin();
  const messages = [{ type, body: JSON.stringify(body), awaitReply: true }];
  await otherProcess.api.transact('Clerk', { actions: [{ send: { conversation, messages } }] });
  const batch = await kit.api.receive('Counter', {});

  const receiving = kit.api.receive('Clerk', { wait: 1 });
  await sleep(200);
  const send = { conversation: batch.messages[0].conversation, messages: [reply] };
  await kit.api.commit('Counter', { lock: batch.lock, actions: [{ send }] });
  expect(await receiving).toBeUndefined();
});

test('a delayed take consumes nothing once its retry has found the message unavailable', async () => {
  const kit = await startCounterKit(serveCounter({ Add: (_, ctx) => ctx.reply('Note', 'paid') }));
  const conversation = openConversation(kit);
  await conversation.send('Add', { n: 1 });
  const controller = new AbortController();
  let delayedTake: ProxiedCall;
  const url = await startProxy(kit.url, (call) => {
    if (delayedTake || !call.path.endsWith('/take')) return passThrough(call);
    delayedTake = call;
    controller.abort();
  });
  const proxied = connect({ url }).as(clerk).reopen(conversation.handle, counterContract);
  await expect(proxied.receive({ wait: 10, signal: controller.signal })).rejects.toMatchObject({
    mayHaveApplied: true,
  });
  const { lock } = await kit.api.receive('Clerk', {});
  expect(await proxied.receive()).toBeUndefined();
  await kit.api.rollback('Clerk', { lock });

  expect((await delayedTake.forward()).status).toBe(200);
  expect((await conversation.receive())?.body).toBe('paid');
});

test('a reply stays reserved while its caller retries the take of a ReplyTimeout', async () => {
  const kit = await startCounterKit();
  const conversation = await openConversation(kit).begin();
  const { sequence } = await conversation.send('Ask', { n: 1 });
  // A poll reserves the reply for 40 s, during which the request's `replyWithin` of one hour passes.
  await kit.advance('59m50s');
  await kit.api.peekNext('Clerk', {
    service: 'Clerk',
    conversation: conversation.handle,
    replyTo: sequence,
    wait: 0.01,
  });
  await kit.advance('10s');
  let receivedDuringRetry: unknown = 'no take was intercepted';
  const intercept = vi.fn(async (call: ProxiedCall) => {
    await call.forward();
    await kit.activate(serveCounter());
    await kit.settle();
    receivedDuringRetry = await conversation.receive();
    call.disconnect();
  });
  const url = await startProxy(kit.url, (call) =>
    call.path.endsWith('/take') && intercept.mock.calls.length === 0 ? intercept(call) : passThrough(call),
  );
  const proxied = connect({ url }).as(clerk).reopen(conversation.handle, counterContract);
  const outcome = await proxied.awaitReply(sequence).catch((error) => error);

  expect(receivedDuringRetry).toBeUndefined();
  expect(outcome).toMatchObject({ notice: { type: 'parley.ReplyTimeout' } });
  expect((await conversation.receive({ wait: 5 }))?.body).toEqual({ n: 1 });
});

test.each([
  ['receive', 'Note', 'Total'],
  ['receive', 'Total', 'Note'],
  ['end', 'Note', 'Total'],
])('%s returns the message of a failed receive first, when a %s precedes a %s', async (method, ...types) => {
  const Ask = (_, ctx) => {
    for (const type of types) ctx.reply(type, { n: 1 });
  };
  const kit = await startCounterKit(serveCounter({ Ask }));
  const { handle } = await openConversation(kit).begin();
  const controllers = [new AbortController(), new AbortController()];
  const [requestSignal, receiveSignal] = controllers.map(({ signal }) => signal);
  const delayedPeek = Promise.withResolvers<ProxiedCall>();
  let peekCount = 0;
  const url = await startProxy(kit.url, async (call) => {
    if (call.path.endsWith('/next') && ++peekCount === 1) return delayedPeek.resolve(call);
    if (!call.path.endsWith('/take') || controllers.length === 0) return passThrough(call);
    await call.forward();
    controllers.shift().abort();
  });
  const proxied = connect({ url }).as(clerk).reopen(handle, counterContract);
  // The receive starts first and takes last. Both takes apply, and neither gets a response.
  const receiving = proxied.receive({ wait: 10, signal: receiveSignal }).catch((error) => error);
  const peek = await delayedPeek.promise;
  await expect(proxied.request('Ask', { n: 1 }, { signal: requestSignal })).rejects.toThrow();
  await passThrough(peek);
  expect(await receiving).toMatchObject({ mayHaveApplied: true });

  const messages = method === 'end' ? (await proxied.end()).unread : [await proxied.receive(), await proxied.receive()];
  expect(messages.map(({ type }) => type)).toEqual(['Note', 'Total']);
});

test('the error of a keyed receive whose take got no response refers only to its key', async () => {
  const kit = await startCounterKit(serveCounter({ Add: (_, ctx) => ctx.reply('Note', 'paid') }));
  const conversation = openConversation(kit);
  await conversation.send('Add', { n: 1 });
  const controller = new AbortController();
  const url = await startProxy(kit.url, async (call) => {
    if (!call.path.endsWith('/take')) return passThrough(call);
    await call.forward();
    controller.abort();
  });
  const proxied = connect({ url }).as(clerk).reopen(conversation.handle, counterContract);
  await expect(proxied.receive({ wait: 10, idempotencyKey: 'k', signal: controller.signal })).rejects.toThrow(
    'Call receive again with the idempotencyKey "k".',
  );
  expect(await proxied.receive()).toBeUndefined();
  expect((await proxied.receive({ idempotencyKey: 'k' }))?.body).toBe('paid');
});
