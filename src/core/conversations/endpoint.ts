import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { Endpoint, EndpointAddress, SegmentLocation } from '../records/endpoint-types.ts';
import { getPriorityBand, refs } from '../records/keys.ts';
import { toIsoTime } from '../timing.ts';
import { listQueueServices } from '../transaction/catalog-lookup.ts';
import { StaleReadError, type UnitOfWork } from '../transaction/unit-of-work.ts';

export const toEndpointAddress = ({ id, service, handle }: EndpointAddress): EndpointAddress => ({
  id,
  service,
  handle,
});

export const getCurrentLocation = (endpoint: Endpoint): SegmentLocation => ({
  group: endpoint.group,
  band: getPriorityBand(endpoint.priority),
});

export const isBlocked = (endpoint: Endpoint, now: number): boolean => (endpoint.retryAt ?? 0) > now;

/** The next message has failed or was deferred, whether or not `retryAt` has passed. */
export const isFailing = (endpoint: Endpoint): boolean =>
  endpoint.failure !== undefined || endpoint.retryAt !== undefined;

export const isQuarantined = (endpoint: Endpoint): boolean => endpoint.failure?.quarantinedAt !== undefined;

export const hasPendingMaintenance = (endpoint: Endpoint): boolean => endpoint.maintenanceDueAt !== undefined;

/** Both endpoints have ended, but their logs may not be drained yet. */
export const hasBothEnded = (endpoint: Endpoint): boolean =>
  endpoint.ended !== undefined && endpoint.opposite.ended === true;

/** Nothing more is delivered on the conversation, and its records only await deletion. */
export const isClosed = (endpoint: Endpoint): boolean => endpoint.purgeAt !== undefined;

export const hasExpired = (endpoint: Endpoint, now: number): boolean =>
  endpoint.expired === true || (endpoint.expiresAt ?? Infinity) <= now;

/** Throws `unknown_conversation` if `service` has no endpoint with `handle`, or if that endpoint is a proxy. */
export function getEndpointByHandle(unitOfWork: UnitOfWork, service: string, handle: string): Endpoint {
  const endpoint = unitOfWork.get(refs.endpoint({ service, handle }));
  if (endpoint && !endpoint.remote) return endpoint;
  throw new ParleyError(
    'unknown_conversation',
    `${service} has no conversation ${quoteText(handle)}. Each side has its own handle, which works only under its service.`,
  );
}

/** Resolves a handle on `queue`. Without `service`, exactly one of the queue's services must have that handle. */
export function getEndpointOnQueue(
  unitOfWork: UnitOfWork,
  queue: string,
  { conversation: handle = '', service }: { conversation?: string; service?: string },
): Endpoint {
  const services = service === undefined ? listQueueServices(unitOfWork.environment.catalog, queue) : [service];
  const candidates = services.map((serviceName) => refs.endpoint({ service: serviceName, handle }));
  unitOfWork.requireLoaded(candidates);
  const [endpoint, duplicate] = candidates
    .flatMap((ref) => unitOfWork.get(ref) ?? [])
    .filter((candidate) => candidate.queue === queue);
  if (!endpoint)
    throw new ParleyError('unknown_conversation', `Queue ${queue} has no conversation ${quoteText(handle)}.`);
  if (!duplicate) return endpoint;
  const detail = `Both ${endpoint.service} and ${duplicate.service} have a conversation ${quoteText(handle)}. Specify "service".`;
  throw new ParleyError('invalid_request', detail);
}

/** Undefined if the endpoint has been deleted, even if a later one reuses its handle. */
export function findEndpoint(unitOfWork: UnitOfWork, address: EndpointAddress): Endpoint | undefined {
  const endpoint = unitOfWork.get(refs.endpoint(address));
  return endpoint?.id === address.id ? endpoint : undefined;
}

/** Both endpoints are created and deleted together, so a missing one means that `endpoint` is stale. */
export function getOppositeEndpoint(unitOfWork: UnitOfWork, endpoint: Endpoint): Endpoint {
  const opposite = findEndpoint(unitOfWork, endpoint.opposite);
  if (!opposite) throw new StaleReadError();
  return opposite;
}

export function saveEndpoint(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  unitOfWork.put(refs.endpoint(endpoint), endpoint);
}

export function assertNotEnded(endpoint: Endpoint): void {
  if (!endpoint.ended) return;
  const detail = `${endpoint.service} has ended conversation ${quoteText(endpoint.handle)}. Begin a new one.`;
  throw new ParleyError('conversation_ended', detail);
}

export function assertNotExpired(endpoint: Endpoint, now: number): void {
  if (!hasExpired(endpoint, now)) return;
  const detail = `The lifetime of conversation ${quoteText(endpoint.handle)} expired at ${toIsoTime(endpoint.expiresAt ?? now)}.`;
  throw new ParleyError('lifetime_expired', `${detail} End it and begin a new one.`);
}

/** Returns undefined instead of an empty array, which is then omitted from the record: storage is billed by size. */
export function removeWhere<T>(list: T[] | undefined, predicate: (item: T) => boolean): T[] | undefined {
  const remaining = list?.filter((item) => !predicate(item));
  return remaining?.length ? remaining : undefined;
}
