import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages } from '../../../test-support/builders.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('gives each conversation a private group with state of its own', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const first = await shop.begin(stock, { messages: buildMessages('a') });
    await (await stock.receiveBatch()).commit({ state: '"of the first"' });
    await shop.begin(stock, { messages: buildMessages('b') });
    expect((await stock.receiveBatch()).batch.state).toBe('null');

    await first.send(buildMessages('c'));
    expect((await stock.receiveBatch()).batch.state).toBe('"of the first"');
  });

  it('batches the conversations of one named group together, and no others', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'a', messages: buildMessages('a1') });
    await shop.begin(stock, { targetGroup: 'b', messages: buildMessages('b1') });
    await shop.begin(stock, { targetGroup: 'a', messages: buildMessages('a2') });

    expect((await stock.receiveBatch({ group: 'a', max: 10 })).bodies.toSorted()).toEqual(['a1', 'a2']);
    expect((await stock.receiveBatch({ max: 10 })).batch).toMatchObject({ group: 'b', messages: [{ body: '"b1"' }] });
  });

  it('keeps state that a commit omits, and removes it on null', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages(1, 2, 3, 4) });
    const states = [];
    for (const state of ['0', undefined, 'null', undefined]) {
      const locked = await stock.receiveBatch();
      states.push(locked.batch.state);
      await locked.commit({ state });
    }
    expect(states).toEqual(['null', '0', '0', 'null']);
  });

  it('distinguishes similar group keys, and the same key on two queues', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    const keys = [
      'a',
      'A',
      'a ',
      'a/b',
      'a#b',
      'a%2Fb',
      'a+b',
      'a b',
      '..',
      'é',
      'e\u0301',
      '🎭',
      '\0',
      '?x=1&y',
      '界'.repeat(256),
    ];
    for (const [index, key] of keys.entries()) await stock.putState(key, `${index}`);
    expect(await shop.getState('a')).toBe('null');

    for (const [index, key] of keys.entries()) {
      await shop.begin(stock, { targetGroup: key, messages: buildMessages(index) });
      const locked = await stock.receiveBatch();
      expect(locked.batch).toMatchObject({ group: key, state: `${index}`, messages: [{ body: `${index}` }] });
      await locked.commit();
    }
  });

  it('deletes a private group with its last conversation', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const shipper = await context.createService('initiator', context.createUniqueName('Shipper'), {
      contracts: ['DEFAULT'],
    });
    await shop.begin(stock, { messages: buildMessages('order') });
    const locked = await stock.receiveBatch();
    const actions = [{ begin: { to: shipper.name, conversation: 'ship' } }, locked.endpoint.buildEndAction()];
    await locked.commit({ state: '"shipping"', actions });
    expect(await stock.getState(locked.batch.group)).toBe('"shipping"');

    await stock.getEndpoint('ship').end();
    await context.waitUntil(async () => expect(await stock.getState(locked.batch.group)).toBe('null'));
  });

  it("drops a private group's state in the commit that ends its only conversation", async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch();
    await locked.commit({ state: '"short-lived"', actions: [locked.endpoint.buildEndAction()] });
    await context.waitUntil(async () => expect(await stock.getState(locked.batch.group)).toBe('null'));
  });

  it.requires('fakeClock')("keeps a named group's state after its conversations are deleted", async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'account', messages: buildMessages(1), end: true });
    const locked = await stock.receiveBatch({ max: 2 });
    await locked.commit({ state: '{"balance":5}', actions: [locked.endpoint.buildEndAction()] });
    await context.advanceTime('10y');
    expect(await stock.getState('account')).toBe('{"balance":5}');
  });

  it('joins a conversation begun in a commit to the locked group, unless it names another', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const bank = await context.createService('initiator', context.createUniqueName('Bank'), { contracts: ['DEFAULT'] });
    await shop.begin(stock, { messages: buildMessages('order') });
    const locked = await stock.receiveBatch();
    const actions = [
      { begin: { to: bank.name, messages: buildMessages('charge') } },
      { begin: { to: bank.name, group: 'own' } },
    ];
    const results = await locked.commit({ state: '"charging"', actions });
    expect(results.map(({ group }) => group)).toEqual([locked.batch.group, 'own']);

    const [{ endpoint: bankEndpoint }] = await bank.receiveAndCommit(1);
    await bankEndpoint.send(buildMessages('charged'));
    expect((await stock.receiveBatch()).batch).toMatchObject({ group: locked.batch.group, state: '"charging"' });
  });

  it('rejects putState on a locked group, and returns the committed state meanwhile', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages(1, 2) });
    expect(await stock.putState('g', '1')).toEqual({ state: '1' });
    const locked = await stock.receiveBatch();

    await expectError(stock.putState('g', '99'), 'group_locked');
    expect(await stock.getState('g')).toBe('1');
    await locked.commit({ state: '2' });
    await stock.putState('g', 'null');
    expect((await stock.receiveBatch()).batch).toMatchObject({ state: 'null', messages: [{ body: '2' }] });
  });

  it.requires('oneBroker')('lets callers name a group only as the queue allows', async (context) => {
    const { shop, stock: privateGroupService } = await context.createServicePair();
    const accepts = { contracts: ['DEFAULT'] };
    const namedGroupService = await context.createService('target', context.createUniqueName('Named'), accepts, {
      targetGroups: 'named',
    });
    const existingGroupService = await context.createService('target', context.createUniqueName('Existing'), accepts, {
      targetGroups: 'existing',
    });
    const messages = buildMessages('hello');

    await expectError(
      shop.begin(privateGroupService, { targetGroup: 'g', messages }),
      'invalid_target_group',
      'targetGroup',
    );
    await expectError(shop.begin(namedGroupService, { messages }), 'invalid_target_group', 'targetGroup');
    await expectError(shop.begin(existingGroupService, { messages }), 'invalid_target_group', 'targetGroup');
    await expectError(shop.begin(existingGroupService, { targetGroup: 'show-9', messages }), 'unknown_group', 'show-9');
    for (const service of [privateGroupService, namedGroupService, existingGroupService])
      await service.expectNoMessages();

    await existingGroupService.putState('show-9', '{"left":10}');
    await shop.begin(existingGroupService, { targetGroup: 'show-9', messages });
    await existingGroupService.expectMessages({ body: 'hello' });
  });

  it.requires('oneBroker')("does not let a caller into another conversation's private group", async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    const bank = await context.createService('initiator', context.createUniqueName('Bank'), { contracts: ['DEFAULT'] });
    const { group } = await (await stock.begin(bank)).getView();
    await expect(shop.begin(stock, { targetGroup: group, messages: buildMessages(1) })).rejects.toSatisfy(
      ({ status }) => status < 500,
    );
    await stock.expectNoMessages();
  });
};
