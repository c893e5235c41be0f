import { hash } from 'node:crypto';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import { findEndpoint, isClosed, saveEndpoint, toEndpointAddress } from '../conversations/endpoint.ts';
import { removeReservation } from '../conversations/reservations.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { encodeSortableNumber, type RecordRef, refs } from '../records/keys.ts';
import type { TakenCopy } from '../records/message-types.ts';
import { timing } from '../timing.ts';
import type { CommittedReply, UnitOfWork } from '../transaction/unit-of-work.ts';
import { markReadyIfPending } from './maintenance.ts';
import { deadLetterEntry } from './message-log.ts';

/** A `TakenCopy` is named after the sequence of its request, or after the key of the call that took it. */
export const formatReplyCopyName = (sequence: number): string => `r${encodeSortableNumber(sequence)}`;
export const formatKeyCopyName = (key: string): string => `k${hash('sha256', key, 'base64url').slice(0, 22)}`;

/** Stores `copy` for `timing.idempotencyTtlMs`, unless `ref` already has a record. */
export function storeCopy(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  ref: RecordRef<'taken'>,
  copy: Pick<TakenCopy, 'content' | 'position' | 'takenBy'>,
): void {
  if (unitOfWork.get(ref)) return;
  unitOfWork.put(ref, { ...toEndpointAddress(endpoint), ...copy, until: unitOfWork.now + timing.idempotencyTtlMs });
  if (unitOfWork.environment.keepStatusMs < timing.idempotencyTtlMs) endpoint.pinned = true;
}

/** Copies a reply that a reader of the queue consumed, so that a retry of the request can return it. */
export function copyCommittedReply(
  unitOfWork: UnitOfWork,
  { address, requestSequence, ...copy }: CommittedReply,
): void {
  const endpoint = findEndpoint(unitOfWork, address);
  if (!endpoint) return;
  storeCopy(unitOfWork, endpoint, refs.taken(endpoint, formatReplyCopyName(requestSequence)), {
    ...copy,
    takenBy: 'reader',
  });
  if (removeReservation(unitOfWork, endpoint, requestSequence)) markReadyIfPending(unitOfWork, endpoint);
  saveEndpoint(unitOfWork, endpoint);
}

/** Dead-letters the message that was taken under `key`, and deletes its copy. */
export function discardCopy(unitOfWork: UnitOfWork, endpoint: Endpoint, key: string): void {
  const ref = refs.taken(endpoint, formatKeyCopyName(key));
  const copy = unitOfWork.get(ref);
  if (!copy) return;
  if (isClosed(endpoint)) {
    const detail = `The conversation has closed, so the message taken under the key ${quoteText(key)} cannot be dead-lettered.`;
    throw new ParleyError('conversation_ended', `${detail} A receive with that key returns it.`);
  }
  deadLetterEntry(unitOfWork, endpoint, unitOfWork.getContent(copy), copy.position, 'discarded');
  unitOfWork.put(ref, undefined);
}
