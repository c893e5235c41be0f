import { createLimitError, quoteText } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import { getRequestSequence, isFinalMessageType } from '../../protocol/system-messages.ts';
import type { Endpoint, Reservation } from '../records/endpoint-types.ts';
import type { Entry } from '../records/message-types.ts';
import { timing } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { removeWhere, saveEndpoint } from './endpoint.ts';

export type ReplySelector = Pick<Reservation, 'sequence' | 'anyMessage'>;

export const getLiveReservations = ({ reservations = [] }: Endpoint, now: number): Reservation[] =>
  reservations.filter(({ until }) => until > now);

/** Whether `entry` is a user message that does not refer to a request's sequence. */
export const isPlainMessage = (entry: Entry): boolean => entry.sequence > 0 && getRequestSequence(entry) === undefined;

/** Whether `entry` is the selected request's reply, a system message about that request, or a final message. */
export function endsWait(entry: Entry, { sequence, anyMessage }: ReplySelector): boolean {
  return isPlainMessage(entry)
    ? anyMessage === true
    : isFinalMessageType(entry.type) || getRequestSequence(entry) === sequence;
}

export function findReservation(endpoint: Endpoint, entry: Entry, now: number): Reservation | undefined {
  return endpoint.reservations?.find((reservation) => reservation.until > now && endsWait(entry, reservation));
}

/** Creates or renews a reservation, and drops those that have expired. */
export function reserveReply(unitOfWork: UnitOfWork, endpoint: Endpoint, selector: Omit<Reservation, 'until'>): void {
  const liveReservations = getLiveReservations(endpoint, unitOfWork.now);
  const until = unitOfWork.now + timing.reservationMs;
  const existing = liveReservations.find(({ sequence }) => sequence === selector.sequence);
  if (existing) existing.until = until;
  else if (liveReservations.push({ ...selector, until }) > limits.openRequests) {
    throw createLimitError(
      'openRequests',
      `Request ${selector.sequence} would be one more awaited request`,
      'Await some replies first.',
    );
  }
  endpoint.reservations = liveReservations;
  saveEndpoint(unitOfWork, endpoint);
}

/** The limit on taken ranges is checked here, so that a request that was sent can always take its reply. */
export function reserveAtSend(unitOfWork: UnitOfWork, endpoint: Endpoint, sequence: number, anyMessage: boolean): void {
  const { takenRanges = [], handle } = endpoint;
  if (takenRanges.length >= limits.takenRanges) {
    const problem = `Conversation ${quoteText(handle)} has unread messages before ${takenRanges.length} ranges of taken replies`;
    throw createLimitError('takenRanges', problem, 'Receive those messages first.');
  }
  const lastRange = takenRanges.at(-1);
  const afterPosition = lastRange && lastRange.position + lastRange.count - 1;
  reserveReply(unitOfWork, endpoint, anyMessage ? { sequence, anyMessage } : { sequence, afterPosition });
}

/** Returns true if the reservation was blocking the endpoint. The caller must then mark the group ready. */
export function removeReservation(unitOfWork: UnitOfWork, endpoint: Endpoint, sequence: number): boolean {
  const reservation = endpoint.reservations?.find((candidate) => candidate.sequence === sequence);
  if (!reservation) return false;
  endpoint.reservations = removeWhere(endpoint.reservations, (candidate) => candidate === reservation);
  const wasBlocking = reservation.blocksEndpoint === true && (endpoint.retryAt ?? Infinity) <= reservation.until;
  if (wasBlocking) endpoint.retryAt = undefined;
  saveEndpoint(unitOfWork, endpoint);
  return wasBlocking;
}
