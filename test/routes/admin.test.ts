import { expect, test } from 'vitest';
import { expectError } from '../../test-support/assertions.ts';
import { buildErrorMessage, buildMessages, buildUndeliveredMessage } from '../../test-support/builders.ts';
import { createNetworkFixture } from './fixture.ts';

test('a conversation with a permanently unreachable peer is erased by force, and leaves no backlog', async () => {
  const { network, startBrokerPair } = createNetworkFixture();
  const { shop, stock } = await startBrokerPair();
  const endpoint = await shop.beginTo('Stock');
  await stock.expectMessages({ body: 'hello' });
  await network.waitUntilIdle();
  await network.stop('west');
  await endpoint.send(buildMessages('waits'));
  await endpoint.end();
  await expectError(shop.admin.erase('Shop', endpoint.conversation), 'conversation_open', 'by force');

  expect(await shop.admin.erase('Shop', endpoint.conversation, { force: true })).toMatchObject({ done: true });
  expect((await shop.getPeer('west')).backlog).toEqual({ conversations: 0, messages: 0, more: false });
  expect(await endpoint.getStatus(2)).toMatchObject({ status: 'discarded' });
  await shop.expectNoMessages();
  await shop.withQueue('_peer.west').waitForDeadLetters(0);

  await shop.admin.applyCatalog({ routes: { Stock: null }, peers: { west: null } });
  await network.advanceTime('5m');
  network.events.length = 0;
  for (const _ of [1, 2]) {
    shop.host.sweep();
    await network.advanceTime('5m');
  }
  expect(network.events).toEqual([]);
  await network.advanceTime('31d');
  await expectError(endpoint.getView(), 'unknown_conversation');
});

test.each(['initiator', 'target'])(
  'once the %s is erased, the other side gets an error when it sends',
  async (role) => {
    const { network, startBrokerPair } = createNetworkFixture();
    const { shop, stock } = await startBrokerPair();
    const initiator = await shop.beginTo('Stock');
    const [{ endpoint: target }] = await stock.expectMessages({ body: 'hello' });
    const sides = [
      { service: shop, endpoint: initiator, queue: '_peer.west' },
      { service: stock, endpoint: target, queue: '_peer.east' },
    ];
    const [erased, remaining] = role === 'initiator' ? sides : sides.toReversed();
    await erased.service.admin.erase(erased.service.name, erased.endpoint.conversation, { force: true });

    await remaining.endpoint.send(buildMessages('too late'));
    await remaining.service.expectMessages(buildErrorMessage('conversation_erased'));
    await remaining.service.withQueue(remaining.queue).waitForDeadLetters(1);
    await erased.service.expectNoMessages();
    await remaining.endpoint.end();
    await network.advanceTime(1);
    await network.advanceTime('31d');
    // The dead letter prevents its conversation's deletion until it is erased.
    expect(await remaining.endpoint.getView()).toMatchObject({ state: 'closed' });
    await remaining.service.admin.eraseSetAside(remaining.queue);
    await network.advanceTime('31d');
    for (const { endpoint } of sides) await expectError(endpoint.getView(), 'unknown_conversation');
  },
);

test('a message that the peer rejected is resent to the same target group', async () => {
  const west = { queues: { Stock: { targetGroups: 'existing' } } } as const;
  const { shop, stock } = await createNetworkFixture().startBrokerPair({}, { catalog: west });
  await shop.beginTo('Stock', { targetGroup: 'gala' });
  await shop.expectMessages(buildUndeliveredMessage(1, 'discarded', 'hello'), buildErrorMessage('unknown_group'));
  const [{ service, conversation }] = await shop.withQueue('_peer.west').waitForDeadLetters(1);

  await stock.putState('gala', '1');
  await shop.admin.resend(service, conversation, { sequence: 1 });
  expect(await stock.receiveBatch()).toMatchObject({ batch: { group: 'gala' }, bodies: ['hello'] });
});
