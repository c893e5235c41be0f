import type { EndError } from '../../protocol/requests.ts';
import { toPeerName } from '../../protocol/transmission-queue.ts';
import { appendToOpposite } from '../conversations/append.ts';
import { endConversation } from '../conversations/end.ts';
import { getOppositeEndpoint, isClosed } from '../conversations/endpoint.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { createControlMessage } from './close.ts';
import { CONTROL_TYPES, type ProxyEndpoint } from './names.ts';

export const ABORT_ERRORS = {
  restored: {
    code: 'broker_restored',
    description: 'A broker was restored from a backup, so recent messages may have been lost or undone.',
  },
  unknown: {
    code: 'conversation_lost',
    description: 'The two brokers no longer agree on this conversation, so recent messages may have been lost.',
  },
  erased: {
    code: 'conversation_erased',
    description: 'An operator erased the conversation on the other broker, so recent messages may have been lost.',
  },
} satisfies Record<string, EndError>;

/**
 * Aborts a conversation on which the brokers disagree. The proxy ends, so its maintenance dead-letters the
 * unacknowledged messages and then appends `error` to the local endpoint's log. A close message notifies the peer.
 */
export function abortRoutedConversation(
  unitOfWork: UnitOfWork,
  proxy: ProxyEndpoint,
  error: EndError,
  nothingDelivered = false,
): void {
  if (proxy.remote.aborted || isClosed(proxy)) return;
  const localEndpoint = getOppositeEndpoint(unitOfWork, proxy);
  proxy.remote.aborted = { error, inDoubtThrough: nothingDelivered ? 0 : localEndpoint.lastAppendedPosition };
  endConversation(unitOfWork, proxy, { error });
  localEndpoint.closeAppended = true;
  appendToOpposite(unitOfWork, localEndpoint, createControlMessage(unitOfWork, CONTROL_TYPES.close));
  const { service, handle: conversation } = localEndpoint;
  unitOfWork.postCommit.events.push({
    event: 'conversation_lost',
    peer: toPeerName(proxy.queue),
    service,
    conversation,
    code: String(error.code),
  });
}

/** For a peer that may no longer exist. It receives the error only if it sends another batch for the conversation. */
export function closeWithoutNotifyingPeer(proxy: ProxyEndpoint, localEndpoint: Endpoint): void {
  proxy.remote.aborted ??= { error: ABORT_ERRORS.erased, inDoubtThrough: localEndpoint.lastAppendedPosition };
  localEndpoint.closeAppended = true;
}

/** Records the peer's epoch for the conversation. A different epoch means that the peer was restored, and aborts it. */
export function bindPeerEpoch(unitOfWork: UnitOfWork, proxy: ProxyEndpoint, epoch: number): void {
  const { remote } = proxy;
  if (remote.epoch !== undefined && remote.epoch !== epoch)
    abortRoutedConversation(unitOfWork, proxy, ABORT_ERRORS.restored);
  remote.epoch ??= epoch;
  remote.beginParameters = undefined;
}
