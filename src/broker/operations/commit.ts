import { commitBatch, FencingTokenError, rollBackBatch } from '../../core/groups/commit.ts';
import { createLockLostError, type LockRef, parseLockToken } from '../../core/groups/lock.ts';
import { refs } from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import { listQueueServices } from '../../core/transaction/catalog-lookup.ts';
import type { ReaderCommitOptions } from '../../protocol/broker-api.ts';
import type { CommitRequest } from '../../protocol/requests.ts';
import type { TransactionResponse } from '../../protocol/responses.ts';
import { runPostCommitTasks, runTransaction } from '../delivery/post-commit.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import type { TransactionFunction, TransactionOptions } from '../transaction/execute.ts';
import { executeIdempotently, type IdempotencyOptions } from './idempotency.ts';
import { hashRequest } from './request-hash.ts';

export async function executeCommit(
  runtime: BrokerRuntime,
  queue: string,
  { lock, ...decision }: CommitRequest,
  { traceparent, writes, receipt = true }: ReaderCommitOptions,
): Promise<TransactionResponse> {
  const lockRef = parseLockToken(queue, lock);
  const idempotency: IdempotencyOptions | undefined = receipt
    ? {
        ref: refs.commitIdempotency(queue, lock),
        hashes: hashRequest(decision, writes),
        ttlMs: timing.commitIdempotencyTtlMs,
        listServices: (catalog) => listQueueServices(catalog, queue),
        createMismatchError: () => createLockLostError('The lock was released by a different commit.'),
      }
    : undefined;
  const transaction: TransactionFunction<TransactionResponse> = (unitOfWork) => ({
    results: commitBatch(unitOfWork, lockRef, decision, { traceparent, writes }),
  });
  const options: TransactionOptions = { writes, exactlyOnce: true, snapshot: runtime.caches.deliveries.take(lock) };
  const committed = await executeIdempotently(runtime, idempotency, transaction, options).catch(
    async (error: unknown) => {
      // Release the lock, so that the group's other conversations need not wait for it to expire.
      if (error instanceof FencingTokenError)
        await runBestEffort(runtime, 'release', () => runTransaction(runtime, createReleaseTransaction(lockRef)));
      throw error;
    },
  );
  await runPostCommitTasks(runtime, committed);
  return committed.result;
}

function createReleaseTransaction(lockRef: LockRef): TransactionFunction<void> {
  return (unitOfWork) => {
    rollBackBatch(unitOfWork, lockRef, {});
    unitOfWork.postCommit.possiblyEmptyGroups.push(lockRef);
  };
}
