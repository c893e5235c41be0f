import pMap from 'p-map';
import type { GroupName } from '../../core/records/endpoint-types.ts';
import { applyAck } from '../../core/routing/ack.ts';
import { estimateBatchBytes, trimTransferBatch } from '../../core/routing/batch-size.ts';
import { toTransferBatch } from '../../core/routing/proxy.ts';
import { type Snapshot, StaleReadError } from '../../core/transaction/unit-of-work.ts';
import { type Ack, MAX_TRANSFER_BATCHES, type TransferBatch } from '../../protocol/peer-api.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import { deleteConsumedSegments, maintainScannedEndpoints } from '../delivery/cleanup.ts';
import { scanGroup } from '../delivery/group-scan.ts';
import { lowerReadyPriority, runTransaction } from '../delivery/post-commit.ts';
import { queryReadyIndex } from '../delivery/ready-index.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

/** How many groups are read concurrently. Each may hold megabytes. */
const READ_CONCURRENCY = 16;
const MAX_ENTRIES_PER_BATCH = 1000;
const MAX_SCAN_ATTEMPTS = 4;

/** A transfer batch, with the records that were read to build it. */
export interface OutboundBatch {
  group: string;
  batch: TransferBatch;
  segmentCount: number;
  snapshot: Snapshot;
  readAt: number;
}

/** The groups that have messages for `peer`, in delivery order. */
export async function listWaitingGroups(
  runtime: BrokerRuntime,
  peer: string,
  isExcluded?: (group: string) => boolean,
): Promise<string[]> {
  const { waiting } = await queryReadyIndex(runtime, toTransmissionQueueName(peer), MAX_TRANSFER_BATCHES, isExcluded);
  return waiting.map(({ group }) => group);
}

/** Builds the batches of one post from the front of `groups`. Groups that exceed `maxBytes` remain in `groups`. */
export async function buildOutboundBatches(
  runtime: BrokerRuntime,
  peer: string,
  groups: string[],
  maxBytes: number,
): Promise<OutboundBatch[]> {
  const queue = toTransmissionQueueName(peer);
  const batches: OutboundBatch[] = [];
  let bytes = 0;
  while (groups.length > 0 && batches.length < MAX_TRANSFER_BATCHES && bytes < maxBytes) {
    const chunk = groups.splice(0, Math.min(READ_CONCURRENCY, MAX_TRANSFER_BATCHES - batches.length));
    const built = await Promise.all(chunk.map((group) => buildOutboundBatch(runtime, { queue, group }, maxBytes)));
    for (const outbound of built) {
      if (!outbound) continue;
      bytes += estimateBatchBytes(outbound.batch);
      if (batches.length === 0 || bytes <= maxBytes) batches.push(outbound);
      else groups.unshift(outbound.group);
    }
  }
  return batches;
}

async function buildOutboundBatch(
  runtime: BrokerRuntime,
  name: GroupName,
  maxBytes: number,
): Promise<OutboundBatch | undefined> {
  const readAt = runtime.ports.now();
  for (let attempt = 0; attempt < MAX_SCAN_ATTEMPTS; attempt++) {
    try {
      const scan = await scanGroup(runtime, name, { max: MAX_ENTRIES_PER_BATCH });
      const [range] = scan.ranges;
      const untrimmed = range && toTransferBatch(range);
      await deleteConsumedSegments(runtime, scan, !untrimmed);
      if (untrimmed) {
        const batch = trimTransferBatch(untrimmed, maxBytes);
        return { group: name.group, batch, segmentCount: range.segmentCount, snapshot: scan.snapshot, readAt };
      }
      if (scan.needingMaintenance.length === 0) return void (await lowerReadyPriority(runtime, name, scan));
      await maintainScannedEndpoints(runtime, name, scan);
    } catch (error) {
      if (!(error instanceof StaleReadError)) throw error;
    }
  }
  return undefined;
}

/** `sentAt` is when the oldest batch was read, since this process may have been frozen for any time since. */
export function toPostFields(
  runtime: BrokerRuntime,
  batches: OutboundBatch[],
): { sentAt: number; parcels: TransferBatch[] } {
  const sentAt = Math.min(runtime.ports.now(), ...batches.map(({ readAt }) => readAt));
  return { sentAt, parcels: batches.map(({ batch }) => batch) };
}

/** Only an ack that advances its conversation counts. Otherwise the same batch would be sent again without a delay. */
export function acknowledgesBatch(ack: Ack, { id, role, from, to, first, lost }: TransferBatch): boolean {
  const isSameConversation = ack.id === id && ack.role === role && ack.from === from && ack.to === to;
  return isSameConversation && ack.cursor >= first && (!lost || ack.lost !== undefined);
}

/** Reuses the snapshots of the batches in `sent`, which saves reading their records again. */
export async function applyAcks(
  runtime: BrokerRuntime,
  peer: string,
  { epoch, acks }: { epoch: number; acks: Ack[] },
  sent: OutboundBatch[] = [],
): Promise<void> {
  const runApplyAck = (ack: Ack): Promise<void> => {
    const { segmentCount, snapshot } = sent.find(({ batch }) => acknowledgesBatch(ack, batch)) ?? {};
    return runTransaction(runtime, (unitOfWork) => applyAck(unitOfWork, peer, epoch, ack, segmentCount), { snapshot });
  };
  await pMap(acks, runApplyAck, { concurrency: 32 });
}

/**
 * Returns early, with the group's name, when this process makes a group ready. With `max: 0`, it never receives a
 * handoff.
 */
export async function waitForReadyGroup(
  runtime: BrokerRuntime,
  peer: string,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const result = await runtime.waiters.wait(toTransmissionQueueName(peer), { max: 0, lockMs: 0 }, timeoutMs, signal);
  return result && 'group' in result ? result.group : undefined;
}
