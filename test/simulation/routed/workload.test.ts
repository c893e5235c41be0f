import { expect, test, vi } from 'vitest';
import { Random } from '../../../test-support/simulated-aws/random.ts';
import { BrokerNode } from './broker-node.ts';
import { checkOrder, type LocalEndpoint } from './model.ts';
import { createPlan } from './plan.ts';
import { Workload } from './workload.ts';

/**
 * Delivers one batch per element of `batchSequences` to concurrent readers of one endpoint. Every commit succeeds, and
 * the responses arrive in reverse order.
 */
async function processWithReversedResponses(batchSequences: number[][]): Promise<LocalEndpoint> {
  const random = new Random(1);
  const workload = new Workload(createPlan(random), random);
  const node = new BrokerNode('c');
  const callWithRetries = vi.spyOn(node, 'callWithRetries');
  const pendingCommits: (() => Promise<boolean>)[] = [];
  for (const sequences of batchSequences) {
    const messages = sequences.map((sequence) => ({ id: `t.${sequence}`, conversation: '_t', type: 'Note', sequence }));
    const commitStarted = Promise.withResolvers<void>();
    const commitResponse = Promise.withResolvers<unknown>();
    callWithRetries.mockResolvedValueOnce({ lock: 'lock', messages }).mockImplementationOnce(() => {
      commitStarted.resolve();
      return commitResponse.promise;
    });
    const processing = workload.processBatch(node, 'Stock');
    await commitStarted.promise;
    pendingCommits.push(() => {
      // At most one send per message, and one end.
      commitResponse.resolve({ results: Array.from({ length: messages.length + 1 }, () => ({})) });
      return processing;
    });
  }
  for (const completeCommit of pendingCommits.toReversed()) await completeCommit();
  return { node, oppositeNode: node, history: node.getHistory('Stock', '_t') } as LocalEndpoint;
}

test('checkOrder accepts batches that were delivered in order, when their commit responses are reordered', async () => {
  const local = await processWithReversedResponses([[1, 2], [3], [4, 5]]);
  expect(local.history.received.map(({ sequence }) => sequence)).toEqual([1, 2, 3, 4, 5]);
  expect(() => checkOrder([local], undefined)).not.toThrow();
});

test.each([
  { violation: 'batches out of order', batchSequences: [[2], [1]], expected: 'received 1 out of order' },
  { violation: 'a batch with messages out of order', batchSequences: [[2, 1]], expected: 'received 1 out of order' },
  { violation: 'a message committed twice', batchSequences: [[1], [1]], expected: 'received a message twice' },
])('checkOrder rejects $violation', async ({ batchSequences, expected }) => {
  const local = await processWithReversedResponses(batchSequences);
  expect(() => checkOrder([local], undefined)).toThrow(expected);
});
