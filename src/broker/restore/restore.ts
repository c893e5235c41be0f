import pMap from 'p-map';
import { findEndpoint, getOppositeEndpoint } from '../../core/conversations/endpoint.ts';
import { getGroupRecord, saveGroupRecord } from '../../core/groups/group-record.ts';
import type { Endpoint } from '../../core/records/endpoint-types.ts';
import { type RecordRef, refs } from '../../core/records/keys.ts';
import { planLogRepair } from '../../core/restore/log-plan.ts';
import {
  createPlaceholderEndpoint,
  fillGap,
  repairConversation,
  repairGroupRecord,
} from '../../core/restore/repair.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { BrokerOptions } from '../../ports/ports.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { deliveryHooks } from '../hooks/hooks.ts';
import { type BrokerRuntime, createRuntime } from '../runtime/runtime.ts';
import { executeTransaction } from '../transaction/execute.ts';
import { type Backup, buildInventory, type Inventory, type InventorySegment } from './inventory.ts';

const CONCURRENCY = { concurrency: 16 };

export interface RestoreReport {
  epoch: number;
  /** Open conversations with peers, which all end with an error. */
  routed: number;
  /**
   * Endpoints of local conversations that the backup contained only in part, and that now have an error message
   * waiting.
   */
  damaged: { service: string; conversation: string }[];
}

/**
 * Repairs tables that were restored from a backup, which may contain any part of a recent transaction. Nothing else may
 * use them meanwhile. The epoch changes last, so an interrupted run can be repeated.
 */
export async function repairAfterRestore(options: BrokerOptions, backup: Backup): Promise<RestoreReport> {
  const runtime = createRuntime({ ...options, reuseRecords: false, startsReaders: false }, deliveryHooks);
  const inventory = await buildInventory(runtime, backup);
  await runtime.ports.store.remove(inventory.keysToDelete);
  await pMap(
    inventory.blobCleanups,
    (ref) =>
      runTransaction(runtime, (unitOfWork) => excludeReferencedBlobs(unitOfWork, ref, inventory.referencedBlobs)),
    CONCURRENCY,
  );
  await pMap(
    inventory.groups.values(),
    (name) => runTransaction(runtime, (unitOfWork) => repairGroupRecord(unitOfWork, name)),
    CONCURRENCY,
  );

  const report = { routed: 0, damaged: [] as RestoreReport['damaged'] };
  const repairEndpoint = async (ref: RecordRef<'endpoint'>): Promise<void> => {
    const pair = await loadEndpointPair(runtime, ref);
    const outcome = pair && (await repairEndpointPair(runtime, inventory, pair));
    if (outcome === 'routed') report.routed++;
    if (outcome !== 'damaged') return;
    const openEndpoints = pair?.endpoints.filter(({ ended }) => !ended) ?? [];
    report.damaged.push(...openEndpoints.map(({ service, handle }) => ({ service, conversation: handle })));
  };
  await pMap(inventory.endpoints, repairEndpoint, CONCURRENCY);
  // The remaining segments belong to conversations of which the backup has neither endpoint.
  await pMap(inventory.segments.values(), (segments) => removeSegments(runtime, segments), CONCURRENCY);

  const requireHandshake = (peer: string): Promise<void> =>
    runTransaction(runtime, (unitOfWork) =>
      unitOfWork.put(refs.peer(peer), { ...unitOfWork.get(refs.peer(peer)), handshakePending: true }),
    );
  // A peer with no URL sees the epoch when it next calls.
  const peers = Array.from((await runtime.catalog.getCatalog()).peers.values());
  await pMap(
    peers.flatMap(({ name, url }) => (url ? [name] : [])),
    requireHandshake,
    CONCURRENCY,
  );
  const epoch = await runTransaction(runtime, (unitOfWork) => {
    const next = Math.max(Math.floor(unitOfWork.now), (unitOfWork.get(refs.identity)?.epoch ?? 0) + 1);
    unitOfWork.put(refs.identity, { epoch: next });
    return next;
  });
  return { ...report, epoch };
}

/** The backup may contain both a segment and the blob cleanup record that would delete its blob. */
function excludeReferencedBlobs(
  unitOfWork: UnitOfWork,
  ref: RecordRef<'blobCleanup'>,
  referencedBlobs: Set<string>,
): void {
  const cleanup = unitOfWork.get(ref);
  if (!cleanup?.blobs.some((id) => referencedBlobs.has(id))) return;
  unitOfWork.put(ref, { ...cleanup, blobs: cleanup.blobs.filter((id) => !referencedBlobs.has(id)) });
}

interface EndpointPair {
  endpoints: [Endpoint, Endpoint];
  /** The backup lacked one endpoint, which is now a placeholder. */
  hasPlaceholder: boolean;
}

/** Returns each conversation once: for its initiator, or for the only endpoint that the backup has. */
async function loadEndpointPair(runtime: BrokerRuntime, ref: RecordRef<'endpoint'>): Promise<EndpointPair | undefined> {
  const { result } = await executeTransaction(runtime, (unitOfWork): EndpointPair | undefined => {
    const endpoint = unitOfWork.get(ref);
    if (!endpoint || endpoint.remote?.rejectedAtBegin) return undefined;
    const opposite = findEndpoint(unitOfWork, endpoint.opposite);
    if (opposite)
      return endpoint.role === 'initiator' ? { endpoints: [endpoint, opposite], hasPlaceholder: false } : undefined;
    // Without a local endpoint there is no recipient for an error. A peer detects the restore from the new epoch.
    if (endpoint.remote || endpoint.purgeAt !== undefined || unitOfWork.get(refs.endpoint(endpoint.opposite))) {
      return void unitOfWork.put(ref, undefined);
    }
    createPlaceholderEndpoint(unitOfWork, endpoint);
    return { endpoints: [endpoint, getOppositeEndpoint(unitOfWork, endpoint)], hasPlaceholder: true };
  });
  return result;
}

async function repairEndpointPair(
  runtime: BrokerRuntime,
  inventory: Inventory,
  { endpoints: [a, b], hasPlaceholder }: EndpointPair,
): Promise<ReturnType<typeof repairConversation>> {
  const planA = await repairMessageLog(runtime, inventory, a, b);
  const planB = await repairMessageLog(runtime, inventory, b, a);
  // A cursor inside a lock's delivered range shows a commit whose group record, and so whose state, is not in the
  // backup.
  const isPartlyCommitted = [a, b].some(
    (endpoint) => endpoint.cursor >= (inventory.deliveredRanges.get(refs.endpoint(endpoint).id)?.from ?? Infinity),
  );
  return runTransaction(runtime, (unitOfWork) => {
    const [first, second] = [getOppositeEndpoint(unitOfWork, b), getOppositeEndpoint(unitOfWork, a)];
    const isSuspect = hasPlaceholder || isPartlyCommitted;
    return repairConversation(
      unitOfWork,
      { endpoint: first, plan: planA },
      { endpoint: second, plan: planB },
      isSuspect,
    );
  });
}

async function repairMessageLog(
  runtime: BrokerRuntime,
  inventory: Inventory,
  receiver: Endpoint,
  sender: Endpoint,
): Promise<ReturnType<typeof planLogRepair<InventorySegment>>> {
  // Only the placeholder of a proxy can have segments on another queue.
  const allSegments = inventory.segments.get(receiver.id) ?? [];
  const segments = allSegments.filter(({ name }) => name.queue === receiver.queue);
  const plan = planLogRepair(receiver, sender, segments);
  inventory.segments.delete(receiver.id);
  await removeSegments(runtime, [...plan.surplus, ...allSegments.filter(({ name }) => name.queue !== receiver.queue)]);
  for (const gap of plan.gaps) await runTransaction(runtime, (unitOfWork) => fillGap(unitOfWork, receiver, gap));

  // These records will be created again from the segments, by writes that require them to be absent.
  const isUnconsumed = (position: number): boolean =>
    position > receiver.cursor &&
    segments.some(
      ({ first, last, tombstonePositions }) =>
        first <= position && position <= last && !tombstonePositions.includes(position),
    );
  const prematureRecords = [
    ...(inventory.deadLetters.get(receiver.id) ?? []).filter(({ position }) => isUnconsumed(position)),
    ...(inventory.retained.get(receiver.id) ?? []).filter(
      ({ last }) => last > receiver.cursor || segments.some((segment) => segment.last === last),
    ),
  ];
  if (prematureRecords.length > 0) await runtime.ports.store.remove(prematureRecords.map(({ key }) => key));
  return plan;
}

async function removeSegments(runtime: BrokerRuntime, segments: InventorySegment[]): Promise<void> {
  for (const { name, ref } of segments) {
    if (ref) await runtime.ports.store.remove([ref.key]);
    else
      await runTransaction(runtime, (unitOfWork) =>
        saveGroupRecord(unitOfWork, name, { ...getGroupRecord(unitOfWork, name), inline: undefined }),
      );
  }
}
