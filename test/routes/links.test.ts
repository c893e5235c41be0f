import { expect, test } from 'vitest';
import type { HostOptions } from '../../src/hosts/embedded/host.ts';
import type { PeerApi } from '../../src/protocol/peer-api.ts';
import { buildMessages } from '../../test-support/builders.ts';
import { startHttpServer } from '../../test-support/http-server.ts';
import type { HostNetwork } from '../../test-support/network.ts';
import { createRange } from '../../test-support/ranges.ts';
import { createNetworkFixture } from './fixture.ts';

/** Returns options for a host whose peer client methods are overridden by `link`. */
const withPeerClient = (link: (peer: PeerApi) => Partial<PeerApi>): HostOptions => ({
  wrapPorts: (ports) => ({
    ...ports,
    createPeerClient: (address) => ({ ...ports.createPeerClient(address), ...link(ports.createPeerClient(address)) }),
  }),
});

/** Simulates a link of 160 kbit/s with a call timeout of 30 s. */
function withSlowLink({ clock }: HostNetwork): HostOptions {
  function transfer<T>(data: T): T {
    const ms = Math.round(JSON.stringify(data).length / 20);
    clock.advanceTo(clock.now() + Math.min(ms, 30_000));
    if (ms > 30_000) throw new Error('The call timed out.');
    return data;
  }
  return withPeerClient((peer) => ({
    post: (broker, request, options) => peer.post(broker, transfer(request), options),
    collect: (broker, request, options) => peer.collect(broker, request, options).then(transfer),
  }));
}

const MEGABYTE_OF_BODIES = createRange(100).map((n) => `${n}`.padEnd(10_000));

test('a backlog is delivered over a link that is too slow to transfer it in one post', async () => {
  const { network, startBrokerPair } = createNetworkFixture();
  const { shop, stock } = await startBrokerPair(withSlowLink(network));
  await shop.beginTo('Stock', { messages: buildMessages(...MEGABYTE_OF_BODIES) });
  await network.advanceTime('2m');
  expect(await shop.getPeer('west')).toMatchObject({ backlog: { messages: 0 } });
  expect(await stock.receiveBodies(100)).toEqual(MEGABYTE_OF_BODIES);
  expect(network.events.filter(({ event }) => event !== 'queue_age')).toEqual([]);
});

test('a backlog is delivered over a slow link to a peer that polls', async () => {
  const { network, startBroker } = createNetworkFixture();
  const [shop, kiosk] = await Promise.all([
    startBroker('east', 'Shop'),
    startBroker('kiosk', 'Till', withSlowLink(network)),
  ]);
  await shop.addRoute('Till', 'kiosk', {});
  await shop.beginTo('Till', { messages: buildMessages(...MEGABYTE_OF_BODIES) });
  await kiosk.addRoute('Shop', 'east', { url: shop.url, collect: true });
  expect(await kiosk.receiveBodies(100)).toEqual(MEGABYTE_OF_BODIES);
  expect(network.events.filter(({ event }) => event !== 'queue_age')).toEqual([]);
});

test('a conversation that the peer did not acknowledge is posted again while others keep the link busy', async () => {
  const { network, startBrokerPair } = createNetworkFixture();
  const postsWithDropped: number[] = [];
  let postCount = 0;
  const link = withPeerClient((peer) => ({
    async post(broker, request) {
      if (request.knows === undefined) return peer.post(broker, request);
      network.clock.advanceTo(network.clock.now() + 1000);
      if (++postCount < 30) await busy.send(buildMessages('busy'));
      const others = request.parcels.filter(({ entries }) => entries[0].body !== '"dropped"');
      if (others.length < request.parcels.length) postsWithDropped.push(postCount);
      return peer.post(broker, postCount === 1 ? { ...request, parcels: others } : request);
    },
  }));
  const { shop } = await startBrokerPair(link);
  await shop.admin.pause('_peer.west');
  const busy = await shop.beginTo('Stock');
  const dropped = await shop.beginTo('Stock', { messages: buildMessages('dropped') });
  await shop.admin.resume('_peer.west');
  await network.advanceTime('1m');

  expect(postsWithDropped).toEqual([1, expect.toSatisfy((post) => post < 10)]);
  expect(await dropped.getStatus(1)).toEqual({ status: 'queued' });
});

test.each([
  ['names other services', undefined, { to: 'Bank' }],
  ['omits that the conversation is aborted', { code: 'gone', description: 'Gone.' }, { lost: undefined }],
])('an ack that %s counts as a failure, so the peer is not called in a tight loop', async (_, lost, change) => {
  const { network, startBrokerPair } = createNetworkFixture();
  let postCount = 0;
  const link = withPeerClient((peer) => ({
    async post(broker, request) {
      if (++postCount > 20) throw new Error('The peer was called more than 20 times.');
      const response = await peer.post(broker, request);
      const corruptAck = (ack) => (lost && !request.parcels[0].lost ? { ...ack, lost } : { ...ack, ...change });
      return { ...response, acks: response.acks.map(corruptAck) };
    },
  }));
  const { shop } = await startBrokerPair(link);
  await shop.beginTo('Stock');
  await network.waitUntilIdle();
  expect((await shop.getPeer('west')).failure.error).toContain('acknowledged none');
});

test('an endless response is aborted before it exhausts memory', async () => {
  const { network, startBroker } = createNetworkFixture();
  const chunk = Buffer.alloc(1024 * 1024, ' ');
  let megabytes = 0;
  const endless = await startHttpServer((_, response) => {
    const writeChunk = (error?: Error) =>
      error || ++megabytes > 200 ? response.end() : response.write(chunk, writeChunk);
    writeChunk();
  });
  const shop = await startBroker('east', 'Shop');
  await shop.addRoute('Stock', 'west', { url: endless.url });
  await shop.beginTo('Stock');
  await network.waitUntilIdle();
  expect((await shop.getPeer('west')).failure.error).toContain('size');
  expect(megabytes).toBeLessThan(100);
});
