import { createLimitError, isProblem, type ParleyError } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import type { Ack, TransferBatch } from '../../protocol/peer-api.ts';
import type { EndError } from '../../protocol/requests.ts';
import { appendToOpposite, createSystemMessage } from '../conversations/append.ts';
import { getOppositeEndpoint, isClosed, saveEndpoint } from '../conversations/endpoint.ts';
import { resolveMessageType, validateBody } from '../conversations/send.ts';
import type { Entry } from '../records/message-types.ts';
import { getContract } from '../transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { ABORT_ERRORS, abortRoutedConversation, bindPeerEpoch } from './abort.ts';
import { createControlMessage } from './close.ts';
import { acceptSystemMessage, markOppositeEnded } from './control-messages.ts';
import { CONTROL_TYPES, type ProxyEndpoint } from './names.ts';
import { openRoutedConversation, rejectRoutedConversation, retainRejection } from './open.ts';
import { findSenderProxy, getSenderProxyRef } from './proxy.ts';

/** Exceeds the sender's limit, to allow for requests whose replies the peer has read but not yet acknowledged. */
const MAX_OPEN_REQUESTS = 3 * limits.openRequests;

export interface AcceptOptions {
  peer: string;
  epoch: number;
  /** If false, a catalog violation is thrown, so that the caller can retry with a refreshed catalog. */
  isFinalAttempt: boolean;
}

/** Appends the new entries of `batch` to the local endpoint's log. Accepting the same batch again is a no-op. */
export function acceptTransferBatch(unitOfWork: UnitOfWork, options: AcceptOptions, batch: TransferBatch): Ack {
  const { id, role, from, to, first, entries } = batch;
  const last = first + entries.length - 1;
  const ack = { id, role, from, to, cursor: last };
  const proxy = findSenderProxy(unitOfWork, options.peer, batch) ?? createProxy(unitOfWork, options, batch);
  if (!proxy) return { ...ack, lost: ABORT_ERRORS.unknown };
  const { remote } = proxy;
  if (remote.rejectedAtBegin) {
    retainRejection(unitOfWork, proxy);
    return { ...ack, lost: remote.aborted?.error, untouched: true };
  }

  if (batch.lost) abortRoutedConversation(unitOfWork, proxy, batch.lost);
  else bindPeerEpoch(unitOfWork, proxy, options.epoch);
  if (first > remote.lastReceivedPosition + 1) abortRoutedConversation(unitOfWork, proxy, ABORT_ERRORS.unknown);
  for (const entry of entries.slice(Math.max(remote.lastReceivedPosition + 1 - first, 0))) {
    if (remote.aborted || isClosed(proxy)) break;
    const isInOrder = entry.sequence
      ? acceptMessage(unitOfWork, options, proxy, entry)
      : acceptSystemMessage(unitOfWork, proxy, entry);
    if (!isInOrder) abortRoutedConversation(unitOfWork, proxy, ABORT_ERRORS.unknown);
    remote.lastReceivedPosition++;
    saveEndpoint(unitOfWork, proxy);
  }
  const abortError =
    remote.aborted?.error ?? batch.lost ?? (remote.lastReceivedPosition < last ? ABORT_ERRORS.unknown : undefined);
  return abortError ? { ...ack, lost: abortError } : { ...ack, cursor: remote.lastReceivedPosition };
}

function createProxy(unitOfWork: UnitOfWork, options: AcceptOptions, batch: TransferBatch): ProxyEndpoint | undefined {
  const { opening: beginParameters } = batch;
  // The repair after a restore may have replaced the proxy with a placeholder endpoint.
  if (batch.role !== 'initiator' || unitOfWork.get(getSenderProxyRef(options.peer, batch))) return undefined;
  if (batch.lost) return rejectRoutedConversation(unitOfWork, options.peer, batch, batch.lost);
  if (!beginParameters || batch.first !== 1) return undefined;
  try {
    return openRoutedConversation(unitOfWork, options.peer, batch, beginParameters);
  } catch (error) {
    if (!options.isFinalAttempt || !isProblem(error)) throw error;
    return rejectRoutedConversation(unitOfWork, options.peer, batch, toEndError(error));
  }
}

function acceptMessage(
  unitOfWork: UnitOfWork,
  { isFinalAttempt }: AcceptOptions,
  proxy: ProxyEndpoint,
  entry: Entry,
): boolean {
  const { remote } = proxy;
  if (remote.ended || entry.sequence !== proxy.lastSentSequence + 1) return false;
  proxy.lastSentSequence++;
  try {
    if (!remote.rejected) validateAndTrackMessage(unitOfWork, proxy, entry);
  } catch (error) {
    if (!isFinalAttempt || !isProblem(error)) throw error;
    rejectMessage(unitOfWork, proxy, toEndError(error));
  }
  // A rejected entry expires immediately, so that a tick dead-letters it even if the queue has no reader.
  appendToOpposite(
    unitOfWork,
    proxy,
    remote.rejected ? { ...entry, rejected: true, expiresAt: unitOfWork.now } : entry,
  );
  return true;
}

function validateAndTrackMessage(unitOfWork: UnitOfWork, proxy: ProxyEndpoint, entry: Entry): void {
  const type = resolveMessageType(getContract(unitOfWork.environment.catalog, proxy.contract), proxy, entry.type);
  validateBody(type, entry, `Message ${entry.sequence}: `);
  if (type.replies.length > 0) {
    proxy.sentRequests ??= [];
    if (proxy.sentRequests.length >= MAX_OPEN_REQUESTS) {
      throw createLimitError(
        'openRequests',
        `Message ${entry.sequence} is one more open request`,
        'Read some replies first.',
      );
    }
    proxy.sentRequests.push({ sequence: entry.sequence, type: type.name });
  }
  if (entry.replyTo === undefined) return;
  // A reply counts as on time once it reaches this broker, even if unread.
  const localEndpoint = getOppositeEndpoint(unitOfWork, proxy);
  const request = localEndpoint.sentRequests?.find(({ sequence }) => sequence === entry.replyTo);
  if (request?.timeoutAt === undefined) return;
  request.timeoutAt = undefined;
  saveEndpoint(unitOfWork, localEndpoint);
}

/** Both endpoints receive `error` and must end. The local endpoint's earlier messages are transmitted before it. */
function rejectMessage(unitOfWork: UnitOfWork, proxy: ProxyEndpoint, error: EndError): void {
  proxy.remote.rejected = true;
  const localEndpoint = getOppositeEndpoint(unitOfWork, proxy);
  if (!localEndpoint.ended)
    appendToOpposite(unitOfWork, localEndpoint, createControlMessage(unitOfWork, CONTROL_TYPES.rejected, error));
  markOppositeEnded(unitOfWork, proxy, createSystemMessage(unitOfWork, 'parley.Error', error));
}

function toEndError({ code, message }: ParleyError): EndError {
  const description = `The receiving broker rejected it. ${message}`;
  return { code, description: description.slice(0, limits.descriptionLength).toWellFormed() };
}
