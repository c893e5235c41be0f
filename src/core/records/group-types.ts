import type { JsonText } from '../../protocol/fields.ts';
import type { Segment } from './message-types.ts';

/** One per group. An absent record means that the group is idle and has no state. */
export interface GroupRecord {
  /** Present while the group is ready or locked. Groups of one priority are served in `orderKey` order. */
  ready?: { priority: number; orderKey: number; shard: number };
  lock?: Lock;
  state?: JsonText;
  /** Large state is in a `GroupState` record with this `version`, so that other writes of this record stay small. */
  stateVersion?: string;
  /** A small segment that was sent while the group was idle. */
  inline?: { band: string; segment: Segment };
  /** The id of the endpoint that was served last in each priority band, for round-robin delivery. */
  lastServedByBand?: Record<string, string>;
  /** Set on a private group once it has been shared. Until then its creator is the only member. */
  memberCount?: number;
}

export interface Lock {
  id: string;
  acquiredAt: number;
  until: number;
  ranges: DeliveredRange[];
  /** The highest priority among the group's entries that were not delivered, or 0 if there are none. */
  remainingPriority: number;
  /** The lock is long-lived, so the group is in the due index instead of the ready index. */
  deindexed?: true;
  /** The lock was written for a reader that had yet to start, so its expiry does not count as a failure. */
  readerNotStarted?: true;
  /** The reader has not confirmed receipt of the batch by a renewal, so the lock's expiry does not count as a failure. */
  unconfirmed?: true;
  /** The lock's expiry does not count as a failure, even after a renewal. */
  exempt?: true;
}

/** The positions `from` to `to`, inclusive, that a lock delivered from one endpoint's log. */
export interface DeliveredRange {
  service: string;
  handle: string;
  /** The endpoint's `fencingToken` at the time of delivery. */
  fencingToken: string;
  from: number;
  to: number;
  /** The highest sequence in the range. */
  lastSequence: number;
  /** The number of segment records that hold the range. An inline segment does not count. */
  segmentCount: number;
}

/** A group's state, when it is too large for the group record. */
export interface GroupState {
  version: string;
  text: JsonText;
}
