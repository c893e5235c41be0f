import { limits } from '../../protocol/limits.ts';
import type { Endpoint, SegmentLocation } from '../records/endpoint-types.ts';

/** A summary of a segment in a backup. */
export interface BackupSegment {
  location: SegmentLocation;
  /** The segment is inline in its group record. */
  inline: boolean;
  first: number;
  last: number;
  /** The highest sequence in it. */
  sequence: number;
  tombstonePositions: number[];
}

export interface LogRepairPlan<T extends BackupSegment> {
  /** The highest position and sequence that either endpoint or any segment records. */
  lastAppendedPosition: number;
  lastSentSequence: number;
  /** The locations of the segments that are kept. */
  locations: SegmentLocation[];
  /** Segments to delete: those that duplicate positions of others, and consumed inline segments. */
  surplus: T[];
  /** Positions that no segment holds, in ranges that each fit in one segment. */
  gaps: { first: number; last: number }[];
  damaged: boolean;
}

/** Plans how to make the log of `receiver` contiguous again, keeping every message in the backup. */
export function planLogRepair<T extends BackupSegment>(
  receiver: Endpoint,
  sender: Endpoint,
  segments: T[],
): LogRepairPlan<T> {
  const surplus: T[] = [];
  const locations: SegmentLocation[] = [];
  const gaps: LogRepairPlan<T>['gaps'] = [];
  let coveredThrough = receiver.cursor;
  let lastSentSequence = Math.max(sender.lastSentSequence, receiver.lastReadSequence);
  const coverTo = (position: number): void => {
    while (coveredThrough < position) {
      const first = coveredThrough + 1;
      coveredThrough = Math.min(position, coveredThrough + limits.messagesPerCall);
      gaps.push({ first, last: coveredThrough });
    }
  };
  for (const segment of segments.toSorted((a, b) => a.first - b.first)) {
    if (segment.last <= receiver.cursor && !segment.inline) continue;
    if (segment.last <= coveredThrough) surplus.push(segment);
    else {
      coverTo(segment.first - 1);
      coveredThrough = segment.last;
      locations.push(segment.location);
      lastSentSequence = Math.max(lastSentSequence, segment.sequence);
    }
  }
  coverTo(Math.max(sender.lastAppendedPosition, receiver.ended?.processedThrough ?? 0));
  const damaged =
    gaps.length > 0 || coveredThrough !== sender.lastAppendedPosition || lastSentSequence !== sender.lastSentSequence;
  return { lastAppendedPosition: coveredThrough, lastSentSequence, locations, surplus, gaps, damaged };
}
