import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildTypedMessage } from '../../../test-support/builders.ts';
import { createPendingRequestFixture } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('accepts a handle only for its own service', async (context) => {
    const { shop, stock, initiator, expectUnchanged } = await createPendingRequestFixture(context);
    const locked = await stock.receiveBatch();
    const kiosk = await context.createService('initiator', context.createUniqueName('Kiosk'));
    const foreignEndpoints = [
      kiosk.getEndpoint(initiator.conversation),
      stock.getEndpoint(initiator.conversation),
      shop.getEndpoint(locked.endpoint.conversation),
    ];
    for (const endpoint of foreignEndpoints) {
      await expectError(endpoint.send(buildTypedMessage('Note', 'forged')), 'unknown_conversation');
      await expectError(endpoint.end(), 'unknown_conversation');
      await expectError(endpoint.setTimer({ after: 0 }), 'unknown_conversation');
      await expectError(endpoint.move('mine'), 'unknown_conversation');
      await expectError(endpoint.getView(), 'unknown_conversation');
      await expectError(endpoint.getStatus(1), 'unknown_conversation');
    }
    await locked.rollback();
    await expectError(kiosk.poll({ conversation: locked.endpoint.conversation }), 'unknown_conversation');
    await expectUnchanged();
  });

  it('accepts a lock only on its own queue', async (context) => {
    const { stock, expectUnchanged } = await createPendingRequestFixture(context);
    const otherService = await context.createService('target', context.createUniqueName('Other'));
    const locked = await stock.receiveBatch();
    const { lock } = locked.batch;
    await expectError(otherService.api.commit(otherService.queue, { lock, state: '0' }), 'lock_lost');
    await expectError(otherService.api.rollback(otherService.queue, { lock, error: 'no' }), 'lock_lost');
    await expectError(otherService.api.renew(otherService.queue, { lock }), 'lock_lost');
    await locked.rollback();
    await expectUnchanged();
  });

  it("does not return a commit's stored response to another queue", async (context) => {
    const { stock } = await createPendingRequestFixture(context);
    const otherService = await context.createService('target', context.createUniqueName('Other'));
    const locked = await stock.receiveBatch();
    await locked.commit();
    await expectError(otherService.api.commit(otherService.queue, { lock: locked.batch.lock }), 'lock_lost');
  });

  it('lets a transaction act only as the service that it is addressed to', async (context) => {
    const { shop, initiator, expectUnchanged } = await createPendingRequestFixture(context);
    const kiosk = await context.createService('initiator', context.createUniqueName('Kiosk'));
    await expectError(kiosk.transact([{ service: shop.name, ...initiator.buildEndAction() }]), 'forbidden', shop.name);
    await expectError(kiosk.transact([{ end: { service: shop.name, conversation: 'order-1' } }]), 'forbidden');
    await expectUnchanged();
  });

  it.requires('oneBroker')('lets a reader act only as the services of its queue', async (context) => {
    const { shop, stock, initiator, expectUnchanged } = await createPendingRequestFixture(context);
    await expect(stock.poll({ service: shop.name, conversation: 'order-1' })).rejects.toMatchObject({
      code: expect.stringMatching(/forbidden|unknown_conversation/),
    });
    const locked = await stock.receiveBatch();
    await expectError(
      locked.commit({ actions: [{ service: shop.name, ...initiator.buildEndAction() }] }),
      'forbidden',
      shop.name,
    );
    await expectError(
      locked.commit({ actions: [{ begin: { service: shop.name, to: stock.name, targetGroup: 'g' } }] }),
      'forbidden',
    );
    await locked.rollback();
    await expectUnchanged();
  });
};
