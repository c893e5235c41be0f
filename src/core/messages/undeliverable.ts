import { getOppositeEndpoint } from '../conversations/endpoint.ts';
import { findReservation } from '../conversations/reservations.ts';
import { blockEndpoint } from '../groups/failure.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import type { Entry } from '../records/message-types.ts';
import { timing } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { getDisposition, getLockedRange, listSegments } from './message-log.ts';

/**
 * Blocks an endpoint whose next entry is reserved or has no body, so that readers continue with the rest of its group.
 * No attempt is counted, since no handler has seen the entry. Returns whether it blocked.
 */
export function blockIfUndeliverable(unitOfWork: UnitOfWork, endpoint: Endpoint): boolean {
  const position = endpoint.cursor + 1;
  const segment = listSegments(unitOfWork, endpoint, position, 1).find(
    (located) => located.segment.first <= position,
  )?.segment;
  const entry = segment && unitOfWork.getContent(segment)[position - segment.first];
  if (!entry || getLockedRange(unitOfWork, endpoint).through >= position) return false;

  const disposition = getDisposition(endpoint, entry, position, unitOfWork.now);
  const reservation = disposition === 'reserved' && findReservation(endpoint, entry, unitOfWork.now);
  if (reservation) {
    reservation.blocksEndpoint = true;
    blockEndpoint(unitOfWork, endpoint, reservation.until);
  } else if (disposition === 'missing') {
    const { queue, service, handle: conversation, failure } = endpoint;
    const { sequence } = identifyEntry(unitOfWork, endpoint, entry, position);
    const error = `The body of message ${sequence} is missing from the body store (object ${segment.blob}).`;
    const attempts = failure?.attempts ?? 0;
    endpoint.failure = {
      sequence,
      attempts,
      error,
      quarantinedAt: failure?.quarantinedAt ?? unitOfWork.now,
      poison: true,
    };
    blockEndpoint(unitOfWork, endpoint, unitOfWork.now + timing.quarantineRetryMs);
    unitOfWork.postCommit.events.push(
      { event: 'quarantined', queue, service, conversation, attempts },
      { event: 'error', during: `delivery to ${service} on ${conversation}`, error },
    );
  } else return false;
  return true;
}

/** Infers a placeholder's sequence from the cursor, if its segment was stored without `envelopes`. */
export function identifyEntry(unitOfWork: UnitOfWork, endpoint: Endpoint, entry: Entry, position: number): Entry {
  if (!entry.bodyMissing || entry.type !== '') return entry;
  const sequence = endpoint.lastReadSequence + position - endpoint.cursor;
  return sequence <= getOppositeEndpoint(unitOfWork, endpoint).lastSentSequence ? { ...entry, sequence } : entry;
}
