import { expectError } from '../../../test-support/assertions.ts';
import { buildSeatRequest, createPendingRequestFixture } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('rejects a body or a state that is not one JSON value', async (context) => {
    const { stock, initiator, expectUnchanged } = await createPendingRequestFixture(context);
    for (const text of ['{"seats":', "{'seats':1}", 'NaN', '', '{"seats":1} {}', '{"seats":1},"replyTo":1']) {
      await expectError(initiator.send([{ type: 'RequestSeats', body: text }]), 'malformed_json');
      await expectError(stock.putState('show', text), 'malformed_json');
    }
    await expectUnchanged();
  });

  it('rejects an unknown field at any depth, by name', async (context) => {
    const { shop, stock, initiator, expectUnchanged } = await createPendingRequestFixture(context);
    await expectError(shop.begin(stock, { targetGroup: 'show', lifeTime: 5 }), 'invalid_request', 'lifeTime');
    await expectError(initiator.send([{ type: 'Note', payload: '"a"' }]), 'invalid_request', 'payload');
    await expectError(initiator.end({ code: 1, description: '', cause: 'x' }), 'invalid_request', 'cause');
    await expectError(shop.transact([{ publish: {} }]), 'invalid_request', 'publish');
    await expectError(stock.poll({ timeout: 5 }), 'invalid_request', 'timeout');
    await expectUnchanged();
  });

  it('rejects a value that is out of range or of the wrong type, naming its field', async (context) => {
    const { shop, stock, initiator, expectUnchanged } = await createPendingRequestFixture(context);
    const begin = (request) => shop.begin(stock, { targetGroup: 'show', messages: buildSeatRequest(1), ...request });
    for (const priority of [0, 11, 1.5, '5']) await expectError(begin({ priority }), 'invalid_request', 'priority');
    for (const conversation of ['_mine', 'a/b', 'é', '', 'h'.repeat(129)]) {
      await expectError(begin({ conversation }), 'invalid_request', 'conversation');
    }
    for (const group of ['', '\ud800']) await expectError(begin({ group }), 'invalid_request', 'group');
    await expectError(initiator.send([]), 'invalid_request', 'messages');
    await expectError(shop.transact([]), 'invalid_request', 'actions');
    await expectError(
      shop.transact([{ ...initiator.buildSendAction(buildSeatRequest(1)), ...initiator.buildEndAction() }]),
      'invalid_request',
      'exactly one',
    );
    await expectError(stock.poll({ max: 0 }), 'invalid_request', 'max');
    await expectError(stock.poll({ group: 'show', conversation: 'c' }), 'invalid_request', 'not both');
    for (const sequence of [0, -1, 1.5])
      await expectError(initiator.getStatus(sequence), 'invalid_request', 'sequence');
    await expectUnchanged();
  });

  it('rejects an invalid duration or time, and gives an example of a valid one', async (context) => {
    const { shop, stock, initiator, expectUnchanged } = await createPendingRequestFixture(context);
    for (const duration of ['soon', '5M', '-1s', -1, '', '101y', 1e300]) {
      await expectError(initiator.setTimer({ after: duration }), 'invalid_request', 'after', '30s');
      await expectError(shop.begin(stock, { targetGroup: 'show', lifetime: duration }), 'invalid_request', 'lifetime');
    }
    for (const at of ['tomorrow', '2099-02-30T00:00:00Z', '2099-01-01T00:00:00']) {
      await expectError(initiator.setTimer({ at }), 'invalid_request', 'at');
    }
    await expectError(initiator.setTimer({}), 'invalid_request', 'after', 'at');
    await expectError(initiator.setTimer({ after: 1, at: '2099-01-01T00:00:00Z' }), 'invalid_request', 'after', 'at');
    await expectError(stock.poll({ lockFor: 0 }), 'invalid_request', 'lockFor');
    await expectUnchanged();
  });

  it('rejects an unknown name, and suggests the closest match', async (context) => {
    const { shop, stock, expectUnchanged } = await createPendingRequestFixture(context);
    const [name, suggestion] = [stock.name.toLowerCase(), `Did you mean "${stock.name}"`];
    await expectError(shop.begin({ name }), 'unknown_service', suggestion);
    await expectError(
      stock.api.transact(name, { actions: [{ begin: { to: shop.name } }] }),
      'unknown_service',
      suggestion,
    );
    await expectError(stock.api.conversation(name, 'order-1'), 'unknown_service', suggestion);
    await expectError(stock.withQueue(name).poll(), 'unknown_queue', suggestion);
    await expectError(stock.withQueue(name).putState('show', '1'), 'unknown_queue', suggestion);
    await expectError(stock.withQueue(name).activate('push'), 'unknown_queue', suggestion);
    await expectError(stock.admin.pause(name), 'unknown_queue', suggestion);
    await expectError(stock.admin.setAside(name), 'unknown_queue', suggestion);
    await expectError(shop.getEndpoint('Order-1').send(buildSeatRequest(1)), 'unknown_conversation', 'Order-1');
    await expectError(stock.poll({ conversation: 'missing' }), 'unknown_conversation', 'missing');
    await expectUnchanged();
  });

  it('rejects a lock token that was never issued', async (context) => {
    const { stock, expectUnchanged } = await createPendingRequestFixture(context);
    const locked = await stock.receiveBatch();
    const validLock = locked.batch.lock;
    for (const lock of ['x', '{}', '%%%', validLock.slice(0, -4), [...validLock].reverse().join('')]) {
      await expectError(stock.api.commit(stock.queue, { lock, state: '0' }), 'lock_lost');
      await expectError(stock.api.rollback(stock.queue, { lock, error: 'no' }), 'lock_lost');
      await expectError(stock.api.renew(stock.queue, { lock }), 'lock_lost');
    }
    await locked.rollback();
    await expectUnchanged();
  });

  it('rejects a commit that does not match its batch', async (context) => {
    const { stock, expectUnchanged } = await createPendingRequestFixture(context);
    const locked = await stock.receiveBatch();
    await expectError(locked.commit({ count: 2, state: '0' }), 'invalid_request', 'count');
    await expectError(locked.commit({ unhandled: ['no-such-id'] }), 'invalid_request', 'no-such-id');
    await expectError(locked.commit({ count: 0, unhandled: [locked.messages[0].id] }), 'invalid_request', 'unhandled');
    await expectError(locked.commit({ error: 'of which message?' }), 'invalid_request', 'error');
    await expectError(locked.commit({ state: '{' }), 'malformed_json');
    await locked.rollback();
    await expectUnchanged();
  });

  it('rejects an invalid activation or cursor', async (context) => {
    const { stock, expectUnchanged } = await createPendingRequestFixture(context);
    await expectError(stock.activate('push', { schedule: { cron: 'nightly' } }), 'invalid_request', 'cron');
    const schedule = { cron: '* * * * *', timezone: 'Europe/Londn' };
    await expectError(stock.activate('push', { schedule }), 'invalid_request', 'Europe/Londn');
    await expectError(stock.activate('push', { timeout: '15m' }), 'invalid_request', 'timeout');
    for (const cursor of ['nonsense', btoa('{}'), btoa('null')]) {
      await expectError(stock.admin.setAside(stock.queue, { cursor }), 'invalid_request', 'cursor');
    }
    await expectUnchanged();
  });
};
