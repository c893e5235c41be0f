import { describe, expect, test } from 'vitest';
import { refs } from '../../src/core/records/keys.ts';
import { FORMAT } from '../../src/core/records/types.ts';
import { expectError } from '../../test-support/assertions.ts';
import { buildMessages, buildTypedMessage, buildUndeliveredMessage, END_MESSAGE } from '../../test-support/builders.ts';
import { findFreePort, startHttpServer } from '../../test-support/http-server.ts';
import { createRange } from '../../test-support/ranges.ts';
import { createNetworkFixture } from './fixture.ts';

const createResponder = (status: number, text: string, headers = {}) => {
  return (_, response) => response.writeHead(status, headers).end(text);
};
const HEADER_FIELDS = `"epoch":0,"sentAt":${Date.parse('2040-01-01T00:00:00Z')}`;

describe.each([
  ['rejects the credentials', createResponder(403, '{"message":"Forbidden"}'), /403/],
  ['fails', createResponder(502, 'Bad Gateway'), /502/],
  ['responds with a web page', createResponder(200, '<html>Log in</html>'), /not Parley's/],
  ['responds with other JSON', createResponder(200, '{"ok":true}'), /not valid/],
  ['acknowledges nothing', createResponder(200, `{${HEADER_FIELDS},"acks":[]}`), /acknowledged none/],
  ['closes the connection', (request) => request.destroy(), /No response/],
])('a peer that %s', (_, listener, error) => {
  test('loses no message, and is retried with one backoff for all conversations', async () => {
    const { network, startBroker } = createNetworkFixture();
    let callCount = 0;
    const broken = await startHttpServer((request, response) => {
      callCount++;
      listener(request, response);
    });
    const shop = await startBroker('east', 'Shop');
    await shop.addRoute('Stock', 'west', { url: broken.url });
    const endpoints = [];
    for (const n of createRange(20)) endpoints.push(await shop.beginTo('Stock', { messages: buildMessages(n) }));
    await network.advanceTime('5m');

    // 1 s doubling to 30 s.
    expect(callCount).toBeGreaterThanOrEqual(13);
    expect(callCount).toBeLessThanOrEqual(15);
    expect(await endpoints[0].getStatus(1)).toEqual({ status: 'in_transit', error: expect.stringMatching(error) });
    expect(await shop.getPeer('west')).toMatchObject({
      backlog: { conversations: 20, messages: 20, more: false, oldestAt: '2040-01-01T00:00:00.000Z' },
      failure: { error: expect.stringMatching(error), since: '2040-01-01T00:00:00.000Z' },
    });
    expect(network.events.findLast(({ event }) => event === 'peer_stuck').seconds).toBeGreaterThan(260);
    expect(network.events.filter(({ event }) => /failed|quarantined/.test(event))).toEqual([]);

    await broken.close();
    const stock = await startBroker('west', 'Stock', { port: broken.port });
    await stock.addRoute('Shop', 'east', { url: shop.url });
    await network.advanceTime('30s');
    expect((await stock.receiveBodies(20)).toSorted((a, b) => a - b)).toEqual(createRange(20));
    const { backlog, failure } = await shop.getPeer('west');
    expect([backlog, failure]).toEqual([{ conversations: 0, messages: 0, more: false }, undefined]);
  });
});

test('a redirect is not followed', async () => {
  const { network, startBroker } = createNetworkFixture();
  let redirectedCallCount = 0;
  const elsewhere = await startHttpServer((_, response) => response.end(String(++redirectedCallCount)));
  const moved = await startHttpServer(createResponder(307, '', { location: elsewhere.url }));
  const shop = await startBroker('east', 'Shop');
  await shop.addRoute('Stock', 'west', { url: moved.url });
  await shop.beginTo('Stock');
  await network.advanceTime(5);
  expect([redirectedCallCount, (await shop.getPeer('west')).failure.error]).toEqual([
    0,
    expect.stringContaining('redirects'),
  ]);
});

test('a URL is HTTPS except on loopback', async () => {
  const shop = await createNetworkFixture().startBroker('east', 'Shop');
  await expectError(shop.addRoute('Stock', 'west', { url: 'http://west.invalid' }), 'invalid_catalog', /https/i);
});

test('a peer that never responds delays no other peer', async () => {
  const { shop, stock } = await createNetworkFixture().startBrokerPair();
  const { promise: called, resolve } = Promise.withResolvers();
  await shop.addRoute('Bank', 'slow', { url: (await startHttpServer(resolve)).url });
  await shop.beginTo('Bank');
  await called;
  await shop.beginTo('Stock');
  await stock.expectMessages({ body: 'hello' });
  expect((await shop.getPeer('slow')).failure).toBeUndefined();
});

test('a URL that leads to another broker is a transport error, and ends nothing', async () => {
  const { network, startBroker, startBrokerPair } = createNetworkFixture();
  const { shop, stock } = await startBrokerPair();
  const endpoint = await shop.beginTo('Stock');
  await stock.expectMessages({ body: 'hello' });
  const other = await startBroker('other', 'Stock');
  await other.addRoute('Shop', 'east', { url: shop.url });

  await shop.addRoute('Stock', 'west', { url: other.url });
  await endpoint.send(buildMessages('more'));
  await network.advanceTime(5);
  expect((await endpoint.getStatus(2)).error).toContain('named "other", not "west"');
  await shop.addRoute('Stock', 'west', { url: stock.url });
  await network.advanceTime(30);
  await stock.expectMessages({ body: 'more' });
  await shop.expectNoMessages();
});

test("a peer's failure is cleared even when there is nothing left to post", async () => {
  const { network, startBrokerPair } = createNetworkFixture();
  const { shop } = await startBrokerPair();
  const stall = { count: 1, error: 'The call timed out.', retryAt: network.clock.now() };
  const { key } = refs.monitor('_peer.west');
  const [storedItem] = await shop.host.ports.store.get([key]);
  const item = { key, version: 'failing', format: FORMAT, data: JSON.stringify({ stall }) };
  await shop.host.ports.store.write({ kind: 'put', key, expectedVersion: storedItem?.version ?? null, item });
  await network.advanceTime('1m');
  expect((await shop.getPeer('west')).failure).toBeDefined();
  shop.host.sweep();
  await network.waitUntilIdle();
  expect((await shop.getPeer('west')).failure).toBeUndefined();
});

test("a broker with no name reports that as its peer's failure", async () => {
  const { network, startBrokerPair } = createNetworkFixture();
  const { shop } = await startBrokerPair({ wrapPorts: (ports) => ({ ...ports, name: undefined }) });
  await shop.beginTo('Stock');
  await network.waitUntilIdle();
  expect((await shop.getPeer('west')).failure.error).toContain('--name');
});

test('new conversations are spread over peers, except those that are down or draining', async () => {
  const { network, startBroker } = createNetworkFixture();
  const [shop, south, north] = await Promise.all([
    startBroker('east', 'Shop'),
    startBroker('south', 'Stock'),
    startBroker('north', 'Stock'),
  ]);
  for (const stock of [south, north]) await stock.addRoute('Shop', 'east', { url: shop.url });
  await shop.addRoute('Stock', 'north', { url: north.url });
  await shop.addRoute('Stock', 'south', { url: south.url }, 'north');
  async function beginMany() {
    for (const _ of createRange(40)) await shop.beginTo('Stock');
    await network.waitUntilIdle();
    const receiveAll = async (stock) => {
      const received = [];
      for (let locked = await stock.poll(); locked; locked = await stock.poll()) {
        received.push(...locked.messages);
        await locked.commit();
      }
      return received;
    };
    return Promise.all([south, north].map(receiveAll));
  }
  const [southMessages, northMessages] = await beginMany();
  expect([southMessages.length > 0, northMessages.length > 0, southMessages.length + northMessages.length]).toEqual([
    true,
    true,
    40,
  ]);

  await shop.admin.applyCatalog({ peers: { south: { url: south.url, drain: true } } });
  expect((await beginMany()).map(({ length }) => length)).toEqual([0, 40]);
  await southMessages[0].endpoint.send(buildMessages('still open'));
  const [{ endpoint: southEndpoint }] = await shop.expectMessages({ body: 'still open' });

  await shop.admin.applyCatalog({ peers: { south: { url: (await findFreePort()).url } } });
  await southEndpoint.send(buildMessages('waits'));
  await network.waitUntilIdle();
  expect((await beginMany()).map(({ length }) => length)).toEqual([0, 40]);
  expect((await shop.getPeer('south')).backlog.conversations).toBe(1);

  await shop.admin.applyCatalog({ peers: { south: { drain: true }, north: { drain: true } } });
  await expectError(shop.beginTo('Stock'), 'unknown_service', 'drain');
});

test('a message that waits for the link expires on arrival, and its request times out meanwhile', async () => {
  const { network, startBrokerPair } = createNetworkFixture();
  const Ask = { sentBy: 'initiator', replies: ['Answer'], replyWithin: '1m', expiresAfter: '5m' };
  const contracts = { Quote: { Ask, Answer: { sentBy: 'target' } } };
  const services = { Stock: { contracts: ['Quote'] } };
  const { shop, stock } = await startBrokerPair({ catalog: { contracts } }, { catalog: { contracts, services } });
  await shop.admin.pause('_peer.west');
  const endpoint = await shop.beginTo('Stock', { messages: buildTypedMessage('Ask', 1) });
  await network.advanceTime('1h');
  await shop.expectMessages({ type: 'parley.ReplyTimeout' });
  expect(await endpoint.getStatus(1)).toEqual({ status: 'in_transit' });

  await shop.admin.resume('_peer.west');
  await network.advanceTime(1);
  await shop.expectMessages(buildUndeliveredMessage(1, 'expired', 1));
  await stock.expectNoMessages();
});

test('a conversation is kept until the peer acknowledges its close', async () => {
  const { network, startBrokerPair } = createNetworkFixture();
  const { shop, stock } = await startBrokerPair();
  const endpoint = await shop.beginTo('Stock');
  const [{ endpoint: target }] = await stock.expectMessages({ body: 'hello' });
  await target.end();
  await shop.expectMessages(END_MESSAGE);
  await shop.admin.pause('_peer.west');
  await endpoint.end();
  await network.advanceTime('90d');
  expect([(await endpoint.getView()).state, (await target.getView()).state]).toEqual(['closed', 'ended']);

  await shop.admin.resume('_peer.west');
  await network.advanceTime(1);
  await network.advanceTime('31d');
  await expectError(endpoint.getView(), 'unknown_conversation');
  await expectError(target.getView(), 'unknown_conversation');
});

test('a peer that polls reports its read position, and is reported when it stops polling', async () => {
  const { network, startBroker } = createNetworkFixture();
  const [shop, kiosk] = await Promise.all([startBroker('east', 'Shop'), startBroker('kiosk', 'Till')]);
  await shop.addRoute('Till', 'kiosk', {});
  await kiosk.addRoute('Shop', 'east', { url: shop.url, collect: true });
  const endpoint = await shop.beginTo('Till', { messages: buildMessages(1, 2, 3) });
  await endpoint.waitForStatus(3, 'queued');
  const locked = await kiosk.receiveBatch({ max: 2 });
  await locked.commit({ unhandled: [locked.messages[0].id] });
  await endpoint.waitForStatus(2, 'processed');
  expect([await endpoint.getStatus(1), await endpoint.getStatus(3)]).toEqual([
    { status: 'discarded', reason: 'unhandled' },
    { status: 'queued' },
  ]);

  await network.stop('kiosk');
  await endpoint.send(buildMessages(4));
  await network.advanceTime('20m');
  shop.host.sweep();
  await network.waitUntilIdle();
  expect(network.events.findLast(({ event }) => event === 'peer_stuck')).toMatchObject({
    event: 'peer_stuck',
    peer: 'kiosk',
    seconds: 1200,
  });
});

test.each([429, 500])(
  'a peer that throttles with %i is retried with one backoff, and within 5 s of its recovery',
  async (status) => {
    const { network, startBroker } = createNetworkFixture();
    let callCount = 0;
    const gateway = await startHttpServer((_, response) => {
      callCount++;
      response.writeHead(status).end('{"message":"Throttled"}');
    });
    const shop = await startBroker('east', 'Shop');
    await shop.addRoute('Stock', 'west', { url: gateway.url });
    const endpoints = [];
    for (const n of createRange(20)) endpoints.push(await shop.beginTo('Stock', { messages: buildMessages(n) }));
    await network.advanceTime('40s');

    // 1 s, and then every 2 s.
    expect(callCount).toBeGreaterThanOrEqual(20);
    expect(callCount).toBeLessThanOrEqual(22);
    expect(await endpoints[0].getStatus(1)).toEqual({
      status: 'in_transit',
      error: expect.stringContaining(String(status)),
    });
    expect(network.events.filter(({ event }) => /failed|quarantined/.test(event))).toEqual([]);

    await gateway.close();
    const stock = await startBroker('west', 'Stock', { port: gateway.port });
    await stock.addRoute('Shop', 'east', { url: shop.url });
    await network.advanceTime('5s');
    expect((await stock.receiveBodies(20)).toSorted((a, b) => a - b)).toEqual(createRange(20));
  },
);
