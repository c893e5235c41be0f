import { freeSlot } from '../../core/activation/slots.ts';
import { recordPeerFailure } from '../../core/routing/peer-state.ts';
import { findEnabledSettings } from '../activation/activation.ts';
import type { QueueDispatcher } from '../activation/queue-dispatcher.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { Transmission } from './transmission.ts';

/** Longer than the timeout of a post. */
const LEASE_MS = 45_000;

/** Posts the messages of a transmission queue to its peer. It locks no group, since the peer discards duplicates. */
export const peerDispatcher: QueueDispatcher<string> = {
  async dispatch({ runtime, queue, lease, groups, deadline, signal }, peer) {
    const extendLease = (): Promise<boolean> => lease.extendUntil(runtime.ports.now() + LEASE_MS);
    if (!(await extendLease())) return;

    const shouldContinue = async (): Promise<boolean> =>
      !signal?.aborted &&
      runtime.ports.now() < deadline - LEASE_MS &&
      (await findEnabledSettings(runtime, queue, true)) !== undefined &&
      extendLease();
    const failure = await new Transmission(runtime, peer, signal).run([...groups], shouldContinue);
    const retryAt = await runTransaction(runtime, (unitOfWork) => {
      freeSlot(unitOfWork, lease.slotClaim);
      return failure === undefined || signal?.aborted ? unitOfWork.now : recordPeerFailure(unitOfWork, peer, failure);
    });
    await runtime.ports.scheduleEvent(retryAt, { queue });
  },
};
