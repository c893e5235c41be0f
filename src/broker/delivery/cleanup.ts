import { findEndpoint } from '../../core/conversations/endpoint.ts';
import { addFormerLocation } from '../../core/conversations/move.ts';
import { moveToBlockedBand, runMaintenanceStep } from '../../core/messages/maintenance.ts';
import { getEndpointOrRemoveSegment } from '../../core/messages/orphans.ts';
import { blockIfUndeliverable } from '../../core/messages/undeliverable.ts';
import type { Endpoint, GroupName } from '../../core/records/endpoint-types.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import type { GroupScan } from './group-scan.ts';
import { removeConsumedSegments, runTransaction } from './post-commit.ts';

/** For this long after a commit, the committing process is probably still deleting the segments that it consumed. */
const DELETE_GRACE_MS = 10_000;
/**
 * Moving a conversation to the blocked band and back costs two transactions. That is worthwhile for a long backoff, and
 * for a short one if the group has more than `MANY_BLOCKED_COUNT` blocked conversations.
 */
const LONG_BACKOFF_MS = 5 * 60_000;
const SHORT_BACKOFF_MS = 10_000;
const MANY_BLOCKED_COUNT = 16;
const MAX_ENDPOINTS_PER_SCAN = 32;

/** Runs a maintenance step on each endpoint whose next entry the scan could not deliver. */
export async function maintainScannedEndpoints(
  runtime: BrokerRuntime,
  { group }: GroupName,
  { needingMaintenance }: GroupScan,
): Promise<void> {
  // Sequential, since each step writes the group record.
  for (const { band, ...address } of needingMaintenance.slice(0, MAX_ENDPOINTS_PER_SCAN)) {
    await runTransaction(runtime, (unitOfWork) => {
      const endpoint = findEndpoint(unitOfWork, address);
      if (!endpoint) return;
      if (endpoint.group !== group) addFormerLocation(endpoint, { group, band });
      if (endpoint.group !== group || !blockIfUndeliverable(unitOfWork, endpoint))
        runMaintenanceStep(unitOfWork, endpoint);
    });
  }
}

export async function deleteConsumedSegments(
  runtime: BrokerRuntime,
  { consumed, orphaned, groupRecord }: GroupScan,
  skipGracePeriod: boolean,
): Promise<void> {
  for (const ref of orphaned.slice(0, MAX_ENDPOINTS_PER_SCAN)) {
    await runBestEffort(runtime, 'delete', () =>
      runTransaction(runtime, (unitOfWork) => getEndpointOrRemoveSegment(unitOfWork, ref)),
    );
  }
  const releasedAt = (groupRecord.ready?.orderKey ?? 0) / 1000;
  if (consumed.length === 0 || (!skipGracePeriod && releasedAt + DELETE_GRACE_MS > runtime.ports.now())) return;
  await runBestEffort(runtime, 'delete', () => removeConsumedSegments(runtime, consumed));
}

export async function moveBlockedEndpoints(runtime: BrokerRuntime, { blocked }: GroupScan): Promise<void> {
  const { unmovableEndpoints } = runtime.caches;
  const minRetryAt = runtime.ports.now() + (blocked.length > MANY_BLOCKED_COUNT ? SHORT_BACKOFF_MS : LONG_BACKOFF_MS);
  const selected = blocked.filter(
    ({ id, retryAt = 0 }) => retryAt > minRetryAt && unmovableEndpoints.get(id) !== retryAt,
  );
  const moveEndpoint = async (scanned: Endpoint): Promise<void> => {
    const isMoved = await runTransaction(runtime, (unitOfWork) => {
      const endpoint = findEndpoint(unitOfWork, scanned);
      return endpoint && moveToBlockedBand(unitOfWork, endpoint);
    });
    if (!isMoved) unmovableEndpoints.set(scanned.id, scanned.retryAt, 1);
  };
  await Promise.all(
    selected
      .slice(0, MAX_ENDPOINTS_PER_SCAN)
      .map((endpoint) => runBestEffort(runtime, 'move blocked segments', () => moveEndpoint(endpoint))),
  );
}
