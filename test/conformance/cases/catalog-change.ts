import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages, buildTypedMessage, END_MESSAGE } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { buildSeatRequest, SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

const buildOrderTypes = (schema?) => ({ Order: { sentBy: 'initiator', schema } });

export default (it: CaseRegistrar) => {
  it('keeps a retired type for open conversations, and rejects it in new ones', async (context) => {
    const { shop, stock, contract } = await context.createServicePair({
      types: { ...buildOrderTypes(), Fax: { sentBy: 'initiator' } },
    });
    const existingEndpoint = await shop.begin(stock, { messages: buildTypedMessage('Fax', 1) });
    await context.applyCatalog({ contracts: { [contract]: buildOrderTypes() } });
    await context.waitForCacheExpiry();

    await expectError(shop.begin(stock, { messages: buildTypedMessage('Fax', 0) }), 'unknown_type', 'Fax');
    await existingEndpoint.send(buildTypedMessage('Fax', 2));
    await stock.expectMessages({ type: 'Fax', body: 1 }, { type: 'Fax', body: 2 });
  });

  it.requires('fakeClock')('fires every timer while dueShards grows, and never lowers it', async (context) => {
    const { shop, stock } = await context.createServicePair();
    for (const dueShards of [4, 32, 8]) {
      await shop.admin.applyCatalog({ dueShards });
      await context.waitForCacheExpiry();
      for (const _ of createRange(6)) await (await shop.begin(stock)).setTimer({ after: '1h' });
    }
    expect((await shop.admin.catalog()).dueShards).toBe(32);
    await expectError(shop.admin.applyCatalog({ dueShards: 33 }), 'invalid_catalog', 'dueShards');

    await context.advanceTime('61m');
    await shop.expectMessages(...createRange(18).map(() => ({ type: 'parley.Timer' })));
  });

  it('lets an open conversation use a new type immediately', async (context) => {
    const { shop, stock, contract } = await context.createServicePair({ types: buildOrderTypes() });
    const initiator = await shop.begin(stock);
    await context.applyCatalog({
      contracts: { [contract]: { ...buildOrderTypes(), Cancel: { sentBy: 'initiator' } } },
    });
    await initiator.send(buildTypedMessage('Cancel', 1));
    await stock.expectMessages({ type: 'Cancel' });
  });

  it('validates new sends against a stricter schema, and still delivers messages that it had accepted', async (context) => {
    const { shop, stock, contract } = await context.createServicePair({ types: buildOrderTypes() });
    const initiator = await shop.begin(stock, { messages: buildMessages('loose') });
    await context.applyCatalog({ contracts: { [contract]: buildOrderTypes({ type: 'integer' }) } });
    await context.waitForCacheExpiry();

    await expectError(initiator.send(buildMessages('loose again')), 'invalid_body');
    await initiator.send(buildMessages(2));
    await stock.expectMessages({ body: 'loose' }, { sequence: 2, body: 2 });
  });

  it.requires('oneBroker')(
    'finishes open conversations when their service, queue and contract are retired',
    async (context) => {
      const { shop, stock, contract } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
      const initiator = await shop.begin(stock, { messages: buildTypedMessage('Note', 'before') });
      await context.applyCatalog({
        contracts: { [contract]: null },
        services: { [stock.name]: null },
        queues: { [stock.queue]: null },
      });
      await context.waitForCacheExpiry();
      await expectError(shop.begin(stock), 'unknown_service', stock.name);

      await initiator.send(buildSeatRequest(1));
      const locked = await stock.receiveBatch({ max: 2 });
      expect(locked.bodies).toEqual(['before', { seats: 1 }]);
      await locked.commit({ actions: [locked.endpoint.buildSendAction(buildTypedMessage('SoldOut'))] });
      await locked.endpoint.end();
      await shop.expectMessages({ type: 'SoldOut' }, END_MESSAGE);
    },
  );

  it('leaves open conversations on the old queue when a service moves to another', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const existingEndpoint = await shop.begin(stock, { messages: buildMessages('old 1') });
    const queue = context.createUniqueName('bigger');
    await stock.admin.applyCatalog({
      queues: { [queue]: {} },
      services: { [stock.name]: { queue, contracts: ['DEFAULT'] } },
    });
    await context.waitForCacheExpiry();

    await existingEndpoint.send(buildMessages('old 2'));
    await shop.begin(stock, { messages: buildMessages('new') });
    await stock.withQueue(queue).expectMessages({ body: 'new' });
    const locked = await stock.receiveBatch({ max: 2 });
    expect(locked.bodies).toEqual(['old 1', 'old 2']);
    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('reply'))] });
    await shop.expectMessages({ body: 'reply' });
  });

  it('loses no message while contracts and shards change under traffic', async (context) => {
    const { shop, stock, contract } = await context.createServicePair({
      types: buildOrderTypes(),
      queue: { shards: 2 },
    });
    const sends = createRange(4).map(async (sender) => {
      const endpoint = await shop.begin(stock);
      for (const n of createRange(8)) await endpoint.send(buildTypedMessage('Order', { sender, n }));
    });
    const changeCatalog = async () => {
      for (const shards of [8, 1, 16, 3]) {
        await context.applyCatalog({
          contracts: { [contract]: { ...buildOrderTypes({ type: 'object' }), [`V${shards}`]: { sentBy: 'any' } } },
        });
        await stock.admin.applyCatalog({ queues: { [stock.queue]: { shards } } });
      }
    };
    const [bodies] = await Promise.all([stock.receiveBodies(32, { max: 1 }), changeCatalog(), ...sends]);

    for (const sender of createRange(4))
      expect(bodies.filter((body) => body.sender === sender).map(({ n }) => n)).toEqual(createRange(8));
    await stock.expectNoMessages();
  });
};
