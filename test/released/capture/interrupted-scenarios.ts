import { BLOB_BODY, createNotes, USER_TABLE } from '../payloads.ts';
import { quarantineMessage } from './local-scenarios.ts';
import type { ScenarioRunner } from './scenario-runner.ts';

/** Crashes multi-transaction operations after their first write. A sweep after this would complete them. */
export async function createInterruptedOperations(runner: ScenarioRunner): Promise<void> {
  const messages = createNotes('first', 'second');

  const moving = await runner.beginConversation('interruptedMove', { messages, targetGroup: 'move-source' });
  await runner.crashAfterWrites(1, ({ api }) =>
    runner.runAction(moving.target, 'move', { group: 'move-destination' }, api),
  );

  const ending = await runner.beginConversation('interruptedEnd', { messages });
  const error = { code: 'cancelled', description: 'The order was cancelled.' };
  await runner.crashAfterWrites(1, ({ api }) => runner.runAction(ending.target, 'end', { error }, api));

  const skipping = await runner.beginConversation('interruptedSkip', { to: 'Failing', targetGroup: 'skip', messages });
  await quarantineMessage(runner, skipping.target);
  await runner.crashAfterWrites(1, ({ admin }) => admin.skip('Failing', skipping.target.conversation));

  await runner.beginConversation('interruptedErase', { messages });
  await runner.crashAfterWrites(1, ({ admin }) => admin.erase('Client', 'interruptedErase', { force: true }));

  // 93 user writes fill the transaction, which defers the deletion of the private group's state.
  const { initiator } = await runner.beginConversation('interruptedLeave');
  await runner.host.api.putState('Client', initiator.group, { state: '"to be deleted"' });
  const writes = Array.from({ length: 93 }, (_, index) => ({
    ConditionCheck: {
      TableName: USER_TABLE,
      Key: { id: { S: `absent-${index}` } },
      ConditionExpression: 'attribute_not_exists(id)',
    },
  }));
  const actions = [{ end: { conversation: initiator.conversation } }];
  await runner.crashAfterWrites(1, ({ api }) => api.transact('Client', { actions }, { writes }));

  const uploading = await runner.beginConversation('interruptedUpload', { messages: [] });
  const blobMessages = { messages: [{ type: 'Note', body: BLOB_BODY }] };
  await runner.crashAfterWrites(1, ({ api }) => runner.runAction(uploading.initiator, 'send', blobMessages, api));
}

/** Releases a blob, and crashes its deletion between marking the blob cleanup record and deleting the blob. */
export async function createInterruptedBlobDeletion(runner: ScenarioRunner): Promise<void> {
  const { target } = await runner.beginConversation('interruptedBlobDeletion', {
    messages: [{ type: 'Note', body: BLOB_BODY }],
  });
  await runner.consumeMessages(target);
  const { store, blobs, now } = runner.host.ports;
  const broker = runner.createBroker({
    now: () => now() + 60_000,
    blobs: { ...blobs, delete: () => Promise.reject(new Error('Simulated blob store failure.')) },
  });
  // The blob cleanup records whose blobs were released just now are due in exactly one minute.
  const dueSortKey = (now() + 60_000).toString(36).padStart(11, '0');
  for (const shard of [0, 1, 2, 3]) {
    const range = { from: dueSortKey, to: dueSortKey, limit: 100 };
    for (const { key } of (await store.queryIndex('conversations', 'due', `d${shard}`, range)).items) {
      if (key.partition.startsWith('O#')) await broker.wake({ record: key }).catch(() => {});
    }
  }
}
