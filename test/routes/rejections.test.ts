import { expect, test } from 'vitest';
import { createHttpPeers } from '../../src/adapters/http-peer/peer-client.ts';
import { expectError } from '../../test-support/assertions.ts';
import {
  buildErrorMessage,
  buildMessages,
  buildTypedMessage,
  buildUndeliveredMessage,
} from '../../test-support/builders.ts';
import { createNetworkFixture } from './fixture.ts';

const buildDealContract = (schema: object) => ({
  Deal: { Order: { sentBy: 'initiator', schema }, Note: { sentBy: 'target' } },
});

test('a begin to a service that is neither local nor routed is rejected immediately', async () => {
  const { shop } = await createNetworkFixture().startBrokerPair();
  await expectError(shop.beginTo('Stok'), 'unknown_service', 'Did you mean "Stock"');
});

test('a contract may be omitted only when the message types determine it', async () => {
  const { shop } = await createNetworkFixture().startBrokerPair({ catalog: { contracts: buildDealContract({}) } });
  await expectError(shop.beginTo('Stock'), 'contract_required', '"DEFAULT", "Deal"');
  expect((await (await shop.beginTo('Stock', { messages: buildTypedMessage('Order', 1) })).getView()).contract).toBe(
    'Deal',
  );
});

test.each([
  ['unknown_service', 'no service "Bank"', { to: 'Bank' }],
  ['unknown_contract', 'no contract "Deal"', { contract: 'Deal' }],
  ['invalid_target_group', 'targetGroups: none', { targetGroup: 'show' }],
])(
  "a peer's %s is delivered as an error with its cause, after the undelivered messages",
  async (code, expectedText, request) => {
    const { shop, stock } = await createNetworkFixture().startBrokerPair({
      catalog: { contracts: buildDealContract({}) },
    });
    await shop.admin.applyCatalog({ routes: { Bank: ['west'] } });
    const endpoint = await shop.beginTo('Stock', { contract: 'DEFAULT', messages: buildMessages(1, 2), ...request });

    const received = await shop.expectMessages(
      buildUndeliveredMessage(1, 'discarded', 1),
      buildUndeliveredMessage(2, 'discarded', 2),
      buildErrorMessage(code),
    );
    expect(received[2].body.description).toContain(expectedText);
    expect(await endpoint.getStatus(1)).toMatchObject({
      status: 'discarded',
      error: expect.stringContaining(expectedText),
    });
    expect(await shop.withQueue('_peer.west').waitForDeadLetters(2)).toMatchObject([{ body: '1' }, { body: '2' }]);
    await expectError(endpoint.send(buildMessages(3)), 'peer_ended');
    await stock.expectNoMessages();
  },
);

test('a rejected body ends both sides, and nothing before or after it is lost', async () => {
  const west = { contracts: buildDealContract({ type: 'integer' }), services: { Stock: { contracts: ['Deal'] } } };
  const { network, startBrokerPair } = createNetworkFixture();
  const { shop, stock } = await startBrokerPair({ catalog: { contracts: buildDealContract({}) } }, { catalog: west });
  const messages = [
    ...buildTypedMessage('Order', 1),
    ...buildTypedMessage('Order', 'two'),
    ...buildTypedMessage('Order', 3),
  ];
  const endpoint = await shop.beginTo('Stock', { messages });
  await network.waitUntilIdle();

  const [, { endpoint: target }] = await stock.expectMessages({ body: 1 }, buildErrorMessage('invalid_body'));
  const [errorMessage] = await shop.expectMessages(
    buildErrorMessage('invalid_body'),
    buildUndeliveredMessage(2, 'discarded', 'two'),
    buildUndeliveredMessage(3, 'discarded', 3),
  );
  expect(errorMessage.body.description).toMatch(/Message 2: .*"Order"/);
  await endpoint.waitForStatus(1, 'processed');
  await Promise.all([endpoint.end(), target.end()]);
  await network.advanceTime(1);
  await network.advanceTime('31d');
  // The dead letters prevent their conversation's deletion until they are erased.
  expect(await target.getView()).toMatchObject({ state: 'closed' });
  await stock.admin.eraseSetAside('Stock');
  await network.advanceTime('31d');
  await expectError(endpoint.getView(), 'unknown_conversation');
  await expectError(target.getView(), 'unknown_conversation');
});

/**
 * Starts Stock's broker, with Shop routed to `east` and Till to `kiosk`. Returns functions that call it as either peer.
 */
async function createTwoPeerFixture() {
  const { network, startBroker } = createNetworkFixture();
  const stock = await startBroker('west', 'Stock');
  await stock.addRoute('Shop', 'east', {});
  await stock.addRoute('Till', 'kiosk', {});
  const api = createHttpPeers()({ url: stock.url });
  const sentAt = network.clock.now();
  const { epoch: knows } = await api.post('east', { epoch: 1, sentAt, to: 'west', parcels: [] });
  const buildHeader = (epoch = 1) => ({ epoch, sentAt, to: 'west', knows });
  const buildTransferBatch = (changes: object = {}) => ({
    id: 'abcdefghijklmnop',
    role: 'initiator' as const,
    from: 'Shop',
    to: 'Stock',
    opening: { contract: 'DEFAULT', priority: 5, begunAt: network.clock.now() },
    first: 1,
    entries: [{ type: 'DEFAULT', sequence: 1, body: '"hello"', sentAt: network.clock.now() }],
    ...changes,
  });
  const post = async (peerName: string, transferBatch = buildTransferBatch()) =>
    (await api.post(peerName, { ...buildHeader(), parcels: [transferBatch] })).acks[0];
  const collect = async (peerName: string, acks = []) =>
    (await api.collect(peerName, { ...buildHeader(), acks, wait: 0 })).parcels;
  return { network, stock, api, buildHeader, buildTransferBatch, post, collect };
}

test('a peer can send only as the services that are routed to it', async () => {
  const { stock, buildTransferBatch, post } = await createTwoPeerFixture();
  for (const from of ['Shop', 'Stock', 'Nobody']) {
    expect(await post('kiosk', buildTransferBatch({ from }))).toMatchObject({
      lost: { code: 'forbidden' },
      untouched: true,
    });
  }
  await expectError(post('unknown'), 'unknown_peer');
  await stock.expectNoMessages();
});

test("a peer cannot modify, poll or query another peer's conversation, even as a service that both host", async () => {
  const { stock, api, post, collect } = await createTwoPeerFixture();
  const endpoint = await stock.beginTo('Shop');
  await stock.admin.applyCatalog({ routes: { Shop: ['east', 'kiosk'] } });
  const [{ id, role, from, to }] = await collect('east');
  const direction = { id, role, from, to };
  const reverseDirection = { id, role: 'target' as const, from: to, to: from };
  const end = { type: 'parley.End', sequence: 0, body: '{}', sentAt: 0 };
  const lost = { code: 'gone', description: 'Gone.' };

  expect(
    await collect('kiosk', [
      { ...direction, cursor: 1 },
      { ...direction, cursor: 1, lost },
    ]),
  ).toEqual([]);
  expect(await post('kiosk', { ...reverseDirection, first: 1, entries: [end] })).toMatchObject({ lost: {} });
  await expectError(api.status('kiosk', { ...reverseDirection, sequence: 1 }), 'unknown_conversation');
  expect([(await endpoint.getView()).state, await endpoint.getStatus(1)]).toEqual(['open', { status: 'in_transit' }]);
  expect(await collect('east')).toHaveLength(1);
});

test('two peers that choose the same id have a conversation each', async () => {
  const { stock, post } = await createTwoPeerFixture();
  await stock.admin.applyCatalog({ routes: { Shop: ['east', 'kiosk'] } });
  await Promise.all([post('east'), post('kiosk'), post('east')]);
  const [first, second] = await stock.expectMessages({ body: 'hello' }, { body: 'hello' });
  expect(first.conversation).not.toBe(second.conversation);
});

test('a rejected begin stays rejected, even if the catalog is fixed before a duplicate arrives', async () => {
  const { stock, buildTransferBatch, post } = await createTwoPeerFixture();
  const early = buildTransferBatch({ from: 'Later' });
  expect(await post('east', early)).toMatchObject({ untouched: true });
  await stock.admin.applyCatalog({ routes: { Later: ['east'] } });
  expect(await post('east', early)).toMatchObject({ untouched: true });
  await stock.expectNoMessages();
});

test.each([
  ['skips a position', { first: 3 }, { sequence: 2 }],
  ['skips a sequence', { first: 2 }, { sequence: 3 }],
  ['forges a timer', { first: 2 }, { type: 'parley.Timer', sequence: 0, body: '{"name":null}' }],
  [
    'returns a message that was never sent',
    { first: 2 },
    { type: 'parley.Undelivered', sequence: 0, body: '{"about":1,"reason":"expired","type":"x"}' },
  ],
])('a peer that %s has that conversation aborted', async (_, position, entry) => {
  const { stock, buildTransferBatch, post } = await createTwoPeerFixture();
  await post('east');
  const entries = [{ ...buildTransferBatch().entries[0], ...entry }];
  expect(await post('east', buildTransferBatch({ ...position, entries }))).toMatchObject({
    lost: { code: 'conversation_lost' },
  });
  await stock.expectMessages({ body: 'hello' }, buildErrorMessage('conversation_lost'));
});

test('a post with a stale epoch or an old sentAt is rejected entirely', async () => {
  const { stock, api, buildHeader, buildTransferBatch } = await createTwoPeerFixture();
  expect(
    (await api.post('east', { ...buildHeader(2), knows: buildHeader().knows - 1, parcels: [buildTransferBatch()] }))
      .acks,
  ).toEqual([]);
  await expectError(
    api.post('east', { ...buildHeader(1), parcels: [buildTransferBatch()] }),
    'stale_epoch',
    'parley restored',
  );
  await expectError(
    api.post('east', { ...buildHeader(2), sentAt: 0, parcels: [buildTransferBatch()] }),
    'invalid_request',
    'clock',
  );
  await stock.expectNoMessages();
});

test('a service that moves from a peer to this broker cannot act as its former proxy', async () => {
  const { stock } = await createTwoPeerFixture();
  const { conversation } = await stock.beginTo('Shop');
  await stock.admin.applyCatalog({ routes: { Shop: null }, services: { Shop: {} } });
  await expectError(stock.api.conversation('Shop', conversation.replace(/i$/, 't')), 'unknown_conversation');
});
