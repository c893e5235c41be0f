import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages, buildTypedMessage } from '../../../test-support/builders.ts';
import { buildSeatRequest, SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('lets each side send only its own types, and names the permitted sender', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const initiator = await shop.begin(stock, { messages: buildTypedMessage('Note', 'either side may') });
    const [{ endpoint: target }] = await stock.receiveAndCommit(1);

    await expectError(initiator.send(buildTypedMessage('SeatsGranted', 1)), 'wrong_sender', 'SeatsGranted', 'target');
    await expectError(target.send(buildSeatRequest(1)), 'wrong_sender', 'RequestSeats', 'initiator');
    await target.send(buildTypedMessage('Note', 'and does'));
    await shop.expectMessages({ body: 'and does' });
    await stock.expectNoMessages();
  });

  it('rejects the whole send when a body violates its schema, naming the field and the keyword', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const initiator = await shop.begin(stock);
    await expectError(
      initiator.send([...buildSeatRequest(1), ...buildSeatRequest(0)]),
      'invalid_body',
      'RequestSeats',
      'seats',
      '1',
    );
    await expectError(initiator.send(buildSeatRequest('4')), 'invalid_body', 'seats', 'integer');
    await expectError(initiator.send(buildTypedMessage('RequestSeats', {})), 'invalid_body', 'seats');
    await expectError(initiator.send(buildTypedMessage('RequestSeats')), 'invalid_body');
    await stock.expectNoMessages();
  });

  it('rejects a type that is not in the contract, including system message types', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const initiator = await shop.begin(stock);
    await expectError(
      initiator.send(buildTypedMessage('requestSeats', { seats: 1 })),
      'unknown_type',
      'Did you mean "RequestSeats"',
    );
    for (const type of ['DEFAULT', 'parley.End', 'constructor'])
      await expectError(initiator.send(buildTypedMessage(type, {})), 'unknown_type');
    await stock.expectNoMessages();
  });

  it("infers the type when the sender's side has only one", async (context) => {
    const types = { Ping: { sentBy: 'initiator' }, Yes: { sentBy: 'target' }, No: { sentBy: 'target' } };
    const { shop, stock } = await context.createServicePair({ types });
    await shop.begin(stock, { messages: buildMessages(1) });
    const [{ endpoint }] = await stock.expectMessages({ type: 'Ping' });
    await expectError(endpoint.send(buildMessages(1)), 'type_required', 'Yes', 'No');
  });

  it('validates a shared type the same way in every contract that uses it', async (context) => {
    const [money, pay, refund] = ['Money', 'Pay', 'Refund'].map((prefix) => context.createUniqueName(prefix));
    const types = { [money]: { sentBy: 'initiator' } };
    await context.applyCatalog({
      messageTypes: { [money]: { schema: { type: 'integer' } } },
      contracts: { [pay]: types, [refund]: types },
    });
    const shop = await context.createService('initiator', context.createUniqueName('Shop'));
    const bank = await context.createService('target', context.createUniqueName('Bank'), { contracts: [pay, refund] });

    for (const contract of [pay, refund]) {
      await expectError(shop.begin(bank, { contract, messages: buildMessages(1.5) }), 'invalid_body');
      await shop.begin(bank, { contract, messages: buildMessages(150) });
      await bank.expectMessages({ contract, type: money, body: 150 });
    }
  });

  it('accepts any Unicode in the names of contracts and types', async (context) => {
    const contract = context.createUniqueName('//théâtre/契約 #1');
    await context.applyCatalog({ contracts: { [contract]: { 'http://example.com/🎟': { sentBy: 'any' } } } });
    const shop = await context.createService('initiator', context.createUniqueName('Shop'));
    const stock = await context.createService('target', context.createUniqueName('Stock'), { contracts: [contract] });
    await shop.begin(stock, { contract, messages: buildTypedMessage('http://example.com/🎟', 1) });
    await stock.expectMessages({ contract, type: 'http://example.com/🎟' });
  });

  it.requires('oneBroker')(
    'enforces the contracts, senders and queue that the target service declares',
    async (context) => {
      const { shop, contract } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
      const kiosk = await context.createService('initiator', context.createUniqueName('Kiosk'));
      const nightly = context.createUniqueName('nightly');
      await context.applyCatalog({ queues: { [nightly]: {} } });
      const contracts = [contract, { name: 'DEFAULT', from: [shop.name], queue: nightly }];
      const office = await context.createService('target', context.createUniqueName('Office'), { contracts });

      await expectError(shop.begin(office), 'contract_required', contract);
      await expectError(
        shop.begin(office, { contract: `${contract}x` }),
        'unknown_contract',
        `Did you mean "${contract}"`,
      );
      await expectError(shop.begin(kiosk, { contract }), 'contract_not_accepted', kiosk.name);
      await expectError(
        kiosk.begin(office, { contract: 'DEFAULT', messages: buildMessages(1) }),
        'forbidden',
        kiosk.name,
      );

      await kiosk.begin(office, { contract, messages: buildSeatRequest(1) });
      await shop.begin(office, { contract: 'DEFAULT', messages: buildMessages('sales') });
      await office.expectMessages({ from: kiosk.name });
      await office.withQueue(nightly).expectMessages({ service: office.name, body: 'sales' });
    },
  );
};
