import type { MessageView } from '../../protocol/admin-api.ts';
import { getOppositeEndpoint } from '../conversations/endpoint.ts';
import { getSegmentKeyRange } from '../messages/message-log.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { type KeyRange, keyRanges, refs } from '../records/keys.ts';
import type { DeadLetter, Entry, Segment } from '../records/message-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { listSegmentsByLocation } from './conversation.ts';
import { ResultPageBuilder, toDeadLetterMessageView, toEntryView } from './messages.ts';

const MAX_RECORDS = 100;

/** The next position and the next sequence in one log. */
export type LogPosition = [position: number, sequence: number];
/** The positions in the target's log and in the initiator's. */
export type HistoryCursor = [LogPosition, LogPosition];

/** Evaluated lazily, since the entry may be in a blob. */
interface HistoryEntry {
  position: number;
  getEntry(): Entry;
  getView(): MessageView | undefined;
}

/** The entries of one log from `start`, up to the last position that the queries of all record kinds cover. */
interface HistoryRange {
  entries: HistoryEntry[];
  complete: boolean;
  start: LogPosition;
}

/** Both directions of a conversation, merged in the order in which they were sent. */
export function getHistory(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  from: HistoryCursor | 'start' | 'recent',
  limit: number,
): { messages: MessageView[]; next?: HistoryCursor } {
  const opposite = getOppositeEndpoint(unitOfWork, endpoint);
  const [target, initiator] = endpoint.role === 'target' ? [endpoint, opposite] : [opposite, endpoint];
  const recordLimit = Math.min(limit, MAX_RECORDS);
  const getStart = ({ cursor, lastReadSequence }: Endpoint): LogPosition => {
    const lookback = from === 'recent' ? Math.floor(recordLimit / 4) : Infinity;
    return [Math.max(cursor - lookback, 0) + 1, Math.max(lastReadSequence - lookback, 0) + 1];
  };
  const positions: HistoryCursor = typeof from === 'string' ? [getStart(target), getStart(initiator)] : from;
  // Segments are read first: one that is consumed meanwhile is then found as a retained segment or dead letter.
  unitOfWork.requireLoaded(
    [refs.group(target), refs.group(initiator)],
    [
      getSegmentKeyRange(target, positions[0][0], recordLimit),
      getSegmentKeyRange(initiator, positions[1][0], recordLimit),
    ],
  );
  unitOfWork.requireLoaded(
    [],
    [
      ...getStoredBodyRanges(target, positions[0], recordLimit),
      ...getStoredBodyRanges(initiator, positions[1], recordLimit),
    ],
  );
  const targetRange = readHistoryRange(unitOfWork, target, positions[0], recordLimit, limit);
  const initiatorRange = readHistoryRange(unitOfWork, initiator, positions[1], recordLimit, limit);

  const page = new ResultPageBuilder<MessageView>(limit);
  const { messages } = page;
  while ([targetRange, initiatorRange].every(({ entries, complete }) => complete || entries.length > 0)) {
    const [targetEntry, initiatorEntry] = [targetRange.entries[0], initiatorRange.entries[0]];
    const range =
      !initiatorEntry || (targetEntry && isSentBefore(targetEntry.getEntry(), initiatorEntry.getEntry()))
        ? targetRange
        : initiatorRange;
    const [next] = range.entries;
    if (!next) return { messages };
    const view = next.getView();
    if (view && !page.add(view)) break;
    range.entries.shift();
    range.start = [next.position + 1, Math.max(next.getEntry().sequence + 1, range.start[1])];
  }
  return { messages, next: [targetRange.start, initiatorRange.start] };
}

/** The two `sentAt` values come from different clocks, so a reply is always ordered after its request. */
function isSentBefore(a: Entry, b: Entry): boolean {
  if (a.sequence && (b.replyTo ?? 0) >= a.sequence) return true;
  if (b.sequence && (a.replyTo ?? 0) >= b.sequence) return false;
  return a.sentAt === b.sentAt ? b.replyTo === undefined : a.sentAt < b.sentAt;
}

function getStoredBodyRanges(
  endpoint: Endpoint,
  [position, sequence]: LogPosition,
  recordLimit: number,
): [KeyRange<'retained'>, KeyRange<'deadLetter'>, KeyRange<'deadLetter'>] {
  return [
    keyRanges.retained(endpoint, position, recordLimit),
    keyRanges.deadLetters(endpoint, sequence, 0, recordLimit),
    keyRanges.deadLetters(endpoint, 0, position, recordLimit),
  ];
}

function readHistoryRange(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  start: LogPosition,
  recordLimit: number,
  limit: number,
): HistoryRange {
  const [from] = start;
  const [retained, ...deadLetterRanges] = getStoredBodyRanges(endpoint, start, recordLimit);
  const byPosition = new Map<number, HistoryEntry>();
  let lastCompletePosition = Infinity;
  const addEntries = (entries: HistoryEntry[], readCount: number): void => {
    for (const entry of entries) byPosition.set(entry.position, entry);
    if (readCount >= recordLimit || entries.length >= limit)
      lastCompletePosition = Math.min(lastCompletePosition, entries.at(-1)?.position ?? Infinity);
  };

  for (const segments of [
    ...listSegmentsByLocation(unitOfWork, endpoint, from, recordLimit),
    unitOfWork.getRange(retained).map(({ record }) => record),
  ]) {
    // An inline segment may lie beyond records that were not read.
    addEntries(listSegmentEntries(unitOfWork, endpoint, segments.slice(0, recordLimit), from, limit), segments.length);
  }
  // Dead letters take precedence, since a segment still holds an entry that was dead-lettered at the cursor.
  for (const keyRange of deadLetterRanges) {
    const deadLetters = unitOfWork.getRange(keyRange).map(({ record }) => record);
    addEntries(
      deadLetters
        .filter(({ position }) => position >= from)
        .map((deadLetter) => toHistoryEntry(unitOfWork, deadLetter)),
      deadLetters.length,
    );
  }
  const entries = [...byPosition.values()].filter(({ position }) => position <= lastCompletePosition);
  return {
    entries: entries.sort((a, b) => a.position - b.position),
    complete: lastCompletePosition === Infinity,
    start,
  };
}

function listSegmentEntries(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  segments: Segment[],
  from: number,
  limit: number,
): HistoryEntry[] {
  const entries: HistoryEntry[] = [];
  for (const segment of segments) {
    for (let position = Math.max(segment.first, from); position <= segment.last && entries.length < limit; position++) {
      const getEntry = (): Entry => unitOfWork.getContent(segment)[position - segment.first] as Entry;
      entries.push({ position, getEntry, getView: () => toEntryView(unitOfWork, endpoint, getEntry(), position) });
    }
  }
  return entries;
}

function toHistoryEntry(unitOfWork: UnitOfWork, deadLetter: DeadLetter): HistoryEntry {
  return {
    position: deadLetter.position,
    getEntry: () => unitOfWork.getContent(deadLetter),
    getView: () => toDeadLetterMessageView(unitOfWork, deadLetter),
  };
}
