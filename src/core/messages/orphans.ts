import { findEndpoint } from '../conversations/endpoint.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { type RecordRef, refs } from '../records/keys.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';

/**
 * Returns the endpoint of the segment at `ref`, or deletes the segment if it has none. The deletion is conditional on
 * the endpoint's absence, since the transaction that creates the endpoint may be only partly applied.
 */
export function getEndpointOrRemoveSegment(unitOfWork: UnitOfWork, ref: RecordRef<'segment'>): Endpoint | undefined {
  const segment = unitOfWork.get(ref);
  if (!segment) return undefined;
  const endpoint = findEndpoint(unitOfWork, segment);
  if (endpoint) return endpoint;
  unitOfWork.addConditionCheck(refs.endpoint(segment));
  unitOfWork.put(ref, undefined);
  return undefined;
}
