import type { Ack } from '../../protocol/peer-api.ts';
import { getOppositeEndpoint, isClosed, removeWhere, saveEndpoint } from '../conversations/endpoint.ts';
import { getGroupRecord, setReadyPriority } from '../groups/group-record.ts';
import { advanceCursor, dropIfConsumed, listSegments } from '../messages/message-log.ts';
import { StaleReadError, type UnitOfWork } from '../transaction/unit-of-work.ts';
import { ABORT_ERRORS, abortRoutedConversation, bindPeerEpoch } from './abort.ts';
import { CONTROL_TYPES, type ProxyEndpoint } from './names.ts';
import { findReceiverProxy } from './proxy.ts';

const INITIAL_SEGMENT_LIMIT = 4;

/**
 * Advances a proxy's cursor to `ack.cursor`. No lock is needed: the peer accepts each position once, so a stale or
 * duplicate ack is a no-op. `segmentCount` is the number of records that held the batch, if that is known.
 */
export function applyAck(
  unitOfWork: UnitOfWork,
  peer: string,
  epoch: number,
  ack: Ack,
  segmentCount: number = INITIAL_SEGMENT_LIMIT,
): void {
  const proxy = findReceiverProxy(unitOfWork, peer, ack);
  if (!proxy || proxy.remote.rejectedAtBegin || isClosed(proxy)) return;
  const { remote } = proxy;
  // Read before the local endpoint, so that a concurrent send that marks the group ready causes a conflict.
  const groupRecord = getGroupRecord(unitOfWork, proxy);
  const localEndpoint = getOppositeEndpoint(unitOfWork, proxy);

  if (remote.aborted) {
    if (!ack.lost) return;
  } else if (ack.lost) {
    // A peer that has sent its close message purges the conversation only after it has received this broker's.
    const wasPurgedByPeer = remote.closed && localEndpoint.closeAppended;
    if (!wasPurgedByPeer) {
      abortRoutedConversation(unitOfWork, proxy, ack.lost, ack.untouched && remote.epoch === undefined);
      return;
    }
  } else {
    if (ack.cursor > localEndpoint.lastAppendedPosition)
      abortRoutedConversation(unitOfWork, proxy, ABORT_ERRORS.unknown);
    bindPeerEpoch(unitOfWork, proxy, epoch);
    if (remote.aborted) return;
  }
  const cursorBefore = proxy.cursor;
  advanceProxyCursor(unitOfWork, proxy, Math.min(ack.cursor, localEndpoint.lastAppendedPosition), segmentCount);
  if (proxy.cursor === cursorBefore) return;

  saveEndpoint(unitOfWork, proxy);
  const hasPendingEntries = proxy.cursor < localEndpoint.lastAppendedPosition;
  setReadyPriority(unitOfWork, proxy, groupRecord, hasPendingEntries ? proxy.priority : 0);
  if (!hasPendingEntries) unitOfWork.postCommit.groupsToRescan.push({ queue: proxy.queue, group: proxy.group });
}

function advanceProxyCursor(unitOfWork: UnitOfWork, proxy: ProxyEndpoint, through: number, segmentCount: number): void {
  for (let limit = segmentCount; proxy.cursor < through; limit = Math.max(4 * limit, INITIAL_SEGMENT_LIMIT)) {
    const from = proxy.cursor + 1;
    for (const located of listSegments(unitOfWork, proxy, from, limit)) {
      const { segment } = located;
      if (segment.first > proxy.cursor + 1 || proxy.cursor === through) break;
      for (const entry of unitOfWork
        .getContent(segment)
        .slice(proxy.cursor + 1 - segment.first, through + 1 - segment.first)) {
        // Maintenance dead-letters the remaining entries of an aborted conversation.
        if (proxy.remote.aborted && entry.type !== CONTROL_TYPES.close) return;
        advanceCursor(unitOfWork, proxy, entry);
        if (entry.replyTo)
          proxy.sentRequests = removeWhere(proxy.sentRequests, ({ sequence }) => sequence === entry.replyTo);
      }
      dropIfConsumed(unitOfWork, proxy, located);
    }
    if (proxy.cursor < from) throw new StaleReadError();
  }
}
