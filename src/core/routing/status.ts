import type { MessageStatus } from '../../protocol/responses.ts';
import type { DeadLetterReason } from '../../protocol/system-messages.ts';
import { refs } from '../records/keys.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import type { ProxyEndpoint } from './names.ts';

export interface LocalStatus {
  /** Absent if this broker no longer has the information. */
  status?: MessageStatus;
  /** Whether the peer may have a more recent status. */
  shouldQueryPeer: boolean;
}

const toDeadLetterStatus = (reason: DeadLetterReason): MessageStatus => ({
  status: reason === 'expired' ? 'expired' : 'discarded',
  reason,
});

/** The status of a message that was sent to `proxy`, from this broker's records alone. */
export function getLocalStatus(unitOfWork: UnitOfWork, proxy: ProxyEndpoint, sequence: number): LocalStatus {
  const { undeliveredRanges, statusUnknownThrough = 0, lastReadSequence = 0, closed, aborted } = proxy.remote;
  const range = undeliveredRanges?.find(({ from, to }) => from <= sequence && sequence <= to);
  if (range) return { status: toDeadLetterStatus(range.reason), shouldQueryPeer: false };
  if (aborted && (sequence > proxy.lastReadSequence || unitOfWork.get(refs.deadLetter(proxy, { sequence })))) {
    return { status: { ...toDeadLetterStatus('discarded'), error: aborted.error.description }, shouldQueryPeer: false };
  }
  if (sequence <= statusUnknownThrough) return { shouldQueryPeer: true };
  if (closed || sequence <= lastReadSequence) return { status: { status: 'processed' }, shouldQueryPeer: false };
  if (sequence <= proxy.lastReadSequence) {
    return {
      status: { status: 'queued', ...(aborted && { error: aborted.error.description }) },
      shouldQueryPeer: true,
    };
  }
  const error = unitOfWork.getUnchecked(refs.monitor(proxy.queue))?.backoff?.error;
  return { status: { status: 'in_transit', ...(error !== undefined && { error }) }, shouldQueryPeer: false };
}
