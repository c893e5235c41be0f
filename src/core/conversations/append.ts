import type { SystemMessageBodies, SystemMessageType } from '../../protocol/system-messages.ts';
import { setReadyPriority } from '../groups/group-record.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { getPriorityBand, refs } from '../records/keys.ts';
import type { Entry, Segment } from '../records/message-types.ts';
import { isRouted } from '../routing/names.ts';
import { getQueue } from '../transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { getOppositeEndpoint, saveEndpoint, toEndpointAddress } from './endpoint.ts';
import { outlivesStatus } from './expire.ts';

/** Above this size, rewriting a segment with every write of its group record costs more than a separate record. */
const MAX_INLINE_CHARS = 4000;
const ENTRY_OVERHEAD_CHARS = 80;

/** Appends `entry` to the log of the endpoint opposite `from`. */
export function appendToOpposite(unitOfWork: UnitOfWork, from: Endpoint, entry: Entry): void {
  from.lastAppendedPosition++;
  saveEndpoint(unitOfWork, from);
  const pending = unitOfWork.pendingEntries.get(from.id);
  if (pending) pending.entries.push(entry);
  else unitOfWork.pendingEntries.set(from.id, { from, entries: [entry] });
}

export function createSystemMessage<T extends SystemMessageType>(
  unitOfWork: UnitOfWork,
  type: T,
  body: SystemMessageBodies[T],
): Entry {
  return { type, sequence: 0, body: JSON.stringify(body), sentAt: unitOfWork.now };
}

/** Appends `entry` to the log of `to`. */
export function appendToSelf(unitOfWork: UnitOfWork, to: Endpoint, entry: Entry): void {
  appendToOpposite(unitOfWork, getOppositeEndpoint(unitOfWork, to), entry);
}

/** The senders whose pending entries can be inlined in a group record: small, not retained and not expiring. */
export function listInlineCandidates(unitOfWork: UnitOfWork): Endpoint[] {
  if (!unitOfWork.environment.mayInline) return [];
  return Array.from(unitOfWork.pendingEntries.values()).flatMap(({ from, entries }) => {
    const charCount = entries.reduce((sum, entry) => sum + entry.body.length + ENTRY_OVERHEAD_CHARS, 0);
    const isEligible = !from.opposite.ended && getRetentionMs(unitOfWork, from) === undefined;
    return isEligible && charCount <= MAX_INLINE_CHARS && entries.every((entry) => entry.expiresAt === undefined)
      ? [from]
      : [];
  });
}

/** Writes the pending entries as segments: inline if the receiving group is idle, and otherwise as records. */
export function writeSegments(unitOfWork: UnitOfWork): void {
  const candidates = listInlineCandidates(unitOfWork);
  unitOfWork.requireLoaded(candidates.map(({ opposite }) => refs.group(opposite)));
  for (const { from, entries } of unitOfWork.pendingEntries.values()) {
    const { opposite, priority } = from;
    const name = { queue: opposite.queue, group: opposite.group };
    const band = getPriorityBand(priority);
    const segment = createSegment(unitOfWork, from, entries);
    // The queue's retention may have changed by the time the conversation closes.
    if (outlivesStatus(unitOfWork, segment.retainMs)) from.pinned = true;
    const groupRecord = candidates.includes(from) ? (unitOfWork.getUnchecked(refs.group(name)) ?? {}) : undefined;
    if (groupRecord && !groupRecord.ready && !groupRecord.inline) {
      groupRecord.inline = { band, segment };
      setReadyPriority(unitOfWork, name, groupRecord, priority);
      unitOfWork.inlinedSegments.push({ name, segment });
    } else {
      unitOfWork.put(refs.segment(opposite.queue, { group: opposite.group, band }, opposite.id, segment.last), segment);
      // For an ended endpoint, maintenance marks the group ready if any entry is still deliverable.
      if (!opposite.ended || isRouted(from)) unitOfWork.postCommit.groupsToMarkReady.push({ ...name, priority });
    }
  }
  unitOfWork.pendingEntries.clear();
}

const getRetentionMs = (unitOfWork: UnitOfWork, from: Endpoint): number | undefined =>
  getQueue(unitOfWork.environment.catalog, from.opposite.queue).retentionMs;

function createSegment(unitOfWork: UnitOfWork, from: Endpoint, entries: Entry[]): Segment {
  return {
    ...toEndpointAddress(from.opposite),
    first: from.lastAppendedPosition - entries.length + 1,
    last: from.lastAppendedPosition,
    createdAt: unitOfWork.now,
    expiresAt: isRouted(from) ? undefined : findEarliest(entries.map((entry) => entry.expiresAt)),
    retainMs: getRetentionMs(unitOfWork, from),
    content: entries,
  };
}

export function findEarliest(times: (number | undefined)[]): number | undefined {
  const earliest = times.reduce<number>((min, time) => Math.min(min, time ?? Infinity), Infinity);
  return earliest === Infinity ? undefined : earliest;
}
