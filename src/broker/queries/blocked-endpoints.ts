import type { Endpoint } from '../../core/records/endpoint-types.ts';
import { toRecordRef } from '../../core/records/keys.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { IndexHit } from '../../ports/store.ts';

/** Whether the endpoint belongs in the list of quarantined or of backing-off endpoints. */
export function isListedAsBlocked(endpoint: Endpoint | undefined): endpoint is Endpoint {
  return endpoint !== undefined && (Boolean(endpoint.failure) || endpoint.retryAt !== undefined);
}

/** The endpoint of each hit, in order. The index may lag, so an endpoint that is no longer blocked is undefined. */
export function getBlockedEndpoints(unitOfWork: UnitOfWork, hits: IndexHit[]): (Endpoint | undefined)[] {
  const endpointRefs = hits.map(({ key }) => toRecordRef('endpoint', key));
  unitOfWork.requireLoaded(endpointRefs);
  return endpointRefs
    .map((ref) => unitOfWork.get(ref))
    .map((endpoint) => (isListedAsBlocked(endpoint) ? endpoint : undefined));
}
