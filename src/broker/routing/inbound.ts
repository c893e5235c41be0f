import pMap from 'p-map';
import { acceptTransferBatch } from '../../core/routing/accept.ts';
import { getErrorMessage, isInfrastructureError, isProblem } from '../../protocol/errors.ts';
import type { Ack, PeerCallHeader, TransferBatch } from '../../protocol/peer-api.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { processPeerHeader } from './peer-calls.ts';

/** Uses one transaction per conversation, so that a failure of one delays no other. Throws only if all of them fail. */
export async function acceptTransferBatches(
  runtime: BrokerRuntime,
  peer: string,
  post: PeerCallHeader & { parcels: TransferBatch[] },
): Promise<Ack[]> {
  await processPeerHeader(runtime, peer, post);
  const failures: unknown[] = [];
  const runAccept = (batch: TransferBatch, isFinalAttempt: boolean): Promise<Ack> =>
    runTransaction(runtime, (unitOfWork) =>
      acceptTransferBatch(unitOfWork, { peer, epoch: post.epoch, isFinalAttempt }, batch),
    );
  // A rejection is confirmed by a final attempt, which records it for the sender instead of throwing.
  const acceptOrDefer = (batch: TransferBatch): Promise<Ack | []> =>
    runAccept(batch, false)
      .catch((error: unknown) =>
        isProblem(error) && !isInfrastructureError(error) ? runAccept(batch, true) : Promise.reject(error),
      )
      .catch((error: unknown) => {
        failures.push(error);
        runtime.ports.report({ event: 'deferred', during: 'accept', error: getErrorMessage(error) });
        return [];
      });
  const acks = (await pMap(post.parcels, acceptOrDefer, { concurrency: 32 })).flat();
  if (acks.length === 0 && failures.length > 0) throw failures[0];
  return acks;
}
