import { toConversationRow } from '../../core/queries/groups.ts';
import type { Endpoint } from '../../core/records/endpoint-types.ts';
import type { BlockedPage, BlockedRequest, BulkResponse } from '../../protocol/admin-api.ts';
import { getBlockedEndpoints, isListedAsBlocked } from '../queries/blocked-endpoints.ts';
import { decodeCursor, toNextCursor } from '../queries/cursor.ts';
import { indexSources, type ListPosition, listIndexHits, listPositionSchema, runQuery } from '../queries/listing.ts';
import { retryEndpoints } from '../recovery/retry-endpoints.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

const DEFAULT_PAGE_SIZE = 100;
/** Retries within one group are sequential, and the call must finish within the gateway's timeout. */
const MAX_RETRIED_ENDPOINTS = 100;

function matchesFilter(endpoint: Endpoint | undefined, filter: BlockedRequest): endpoint is Endpoint {
  if (!isListedAsBlocked(endpoint)) return false;
  const { service = endpoint.service, group = endpoint.group, error = '', quarantined } = filter;
  return (
    service === endpoint.service &&
    group === endpoint.group &&
    quarantined !== (endpoint.failure?.quarantinedAt === undefined) &&
    (endpoint.failure?.error ?? '').toLowerCase().includes(error.toLowerCase())
  );
}

async function findBlockedEndpoints(
  runtime: BrokerRuntime,
  queue: string,
  request: BlockedRequest,
  limit: number,
): Promise<{ matching: Endpoint[]; next?: ListPosition }> {
  // Quarantined first, so that an endpoint that its retry moves into quarantine is not listed a second time.
  const sources = [
    ...(request.quarantined === false ? [] : [indexSources.quarantined(queue)]),
    ...(request.quarantined === true ? [] : [indexSources.backingOff(queue)]),
  ];
  const { hits, next } = await listIndexHits(runtime, sources, limit, decodeCursor(listPositionSchema, request.cursor));
  const endpoints = await runQuery(runtime, (unitOfWork) => getBlockedEndpoints(unitOfWork, hits));
  return { matching: endpoints.filter((endpoint) => matchesFilter(endpoint, request)), next };
}

export async function listBlocked(
  runtime: BrokerRuntime,
  queue: string,
  request: BlockedRequest,
): Promise<BlockedPage> {
  const { matching, next } = await findBlockedEndpoints(runtime, queue, request, request.limit ?? DEFAULT_PAGE_SIZE);
  return {
    conversations: matching.map((endpoint) => toConversationRow(endpoint, runtime.ports.now())),
    ...toNextCursor(next),
  };
}

export async function retryAllBlocked(
  runtime: BrokerRuntime,
  queue: string,
  request: BlockedRequest,
): Promise<BulkResponse> {
  const { matching, next } = await findBlockedEndpoints(
    runtime,
    queue,
    request,
    Math.min(request.limit ?? MAX_RETRIED_ENDPOINTS, MAX_RETRIED_ENDPOINTS),
  );
  const changed = await retryEndpoints(runtime, matching, (endpoint) => matchesFilter(endpoint, request));
  return { changed, ...toNextCursor(next) };
}
