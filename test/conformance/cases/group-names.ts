import { expect } from 'vitest';
import { expectError, expectLimitError } from '../../../test-support/assertions.ts';
import { buildMessages } from '../../../test-support/builders.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

const GROUP_NAMES = {
  'a leading underscore': '_V1StGXR8_Z5jdHi6B-myT',
  'an underscore alone': '_',
  '255 letters and an emoji': `${'a'.repeat(255)}🎭`,
  '256 emoji': '🎭'.repeat(256),
};

export default (it: CaseRegistrar) => {
  for (const [description, group] of Object.entries(GROUP_NAMES)) {
    it(`treats a name of ${description} as any other`, async (context) => {
      const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
      const initiator = await shop.begin(stock, { group, targetGroup: group, messages: buildMessages(1) });
      await (await stock.receiveBatch({ group })).rollback();
      const locked = await stock.receiveBatch({ group });
      await locked.renew();
      await locked.commit({ state: '"kept"', actions: [locked.endpoint.buildEndAction()] });
      await shop.putState(group, '"also kept"');
      await initiator.end();
      expect([await stock.getState(group), await shop.getState(group)]).toEqual(['"kept"', '"also kept"']);
    });
  }

  it('rejects a name of 257 code points', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await expectLimitError(shop.begin(stock, { group: '🎭'.repeat(257) }), 'nameLength');
  });

  for (const [description, conversation] of Object.entries({ generated: undefined, chosen: 'order-1' })) {
    it(`rejects a private group after its last conversation, with a ${description} handle, has ended`, async (context) => {
      const { shop, stock } = await context.createServicePair();
      const owner = await shop.begin(stock, { conversation });
      const { group } = await owner.getView();
      const member = await shop.begin(stock, { group });
      await shop.putState(group, '"private"');
      await owner.end();
      expect(await shop.getState(group)).toBe('"private"');
      await member.end();

      await expectError(shop.begin(stock, { group }), 'unknown_group', group);
      await expectError((await shop.begin(stock)).move(group), 'unknown_group');
      await expectError(shop.putState(group, '1'), 'unknown_group');
      expect(await shop.getState(group)).toBe('null');
    });
  }

  it("rejects a target's private group as a targetGroup", async (context) => {
    const { stock, target } = await context.openConversation();
    const { group } = await target.getView();
    const namedGroupService = await context.createService(
      'target',
      context.createUniqueName('Open'),
      { contracts: ['DEFAULT'] },
      { targetGroups: 'named' },
    );
    await expectError(stock.begin(namedGroupService, { targetGroup: group }), 'invalid_target_group', 'private');
  });
};
