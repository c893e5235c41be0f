import type { Role } from '../../catalog/catalog.ts';
import type { EndError } from '../../protocol/requests.ts';
import type { ProxyState } from './routing-types.ts';

/** Locates an endpoint. `id` distinguishes it from a later endpoint that reuses `handle`. */
export interface EndpointAddress {
  id: string;
  service: string;
  handle: string;
}

export interface GroupName {
  queue: string;
  group: string;
}

/** A sort-key range in a group's partition. `band` is a priority band or `BLOCKED_BAND`. */
export interface SegmentLocation {
  group: string;
  band: string;
}

/**
 * One side of a conversation. Its incoming messages and system messages form one log, numbered by *position*. The
 * opposite endpoint assigns those positions, so a transaction that changes where or whether it may append also writes
 * the opposite endpoint.
 */
export interface Endpoint extends EndpointAddress, GroupName {
  role: Role;
  contract: string;
  catalogVersion: number;
  priority: number;
  createdAt: number;
  /** `fireAndForget` is set only if the opposite endpoint is on a peer. A local one has `ended.silent` instead. */
  opposite: EndpointAddress & GroupName & { ended?: true; fireAndForget?: true };
  lastSentSequence: number;
  /** The last position assigned in the opposite endpoint's log. */
  lastAppendedPosition: number;
  /** The sequence of the last message that `cursor` has passed. */
  lastReadSequence: number;
  /** The last position in this endpoint's log that was consumed, dead-lettered or dropped. */
  cursor: number;
  /** Changing it rejects the commit of any reader that holds this endpoint's messages. */
  fencingToken: string;
  expiresAt?: number;
  /** The system message that reports `expiresAt` has been appended. */
  expired?: true;
  ended?: EndState;
  /** When the record may be deleted. Set once both endpoints have ended and both logs are drained. */
  purgeAt?: number;
  /** Stored message bodies may outlive `purgeAt`, so the record has no TTL, and a tick deletes it after them. */
  pinned?: true;
  /** End this endpoint when its last timer has been handled or cancelled. */
  endAfterTimers?: true;
  /** An operator is deleting the conversation's records, so they no longer determine a message's status. */
  erasing?: true;
  failure?: Failure;
  /** Nothing is delivered before this time. */
  retryAt?: number;
  /** Entries up to this position are delivered one per batch, to isolate the one that crashed a reader. */
  deliverSinglyThrough?: number;
  /** The position that an operator chose to skip. */
  skipPosition?: number;
  /**
   * An entry with `expiresAt` up to this time may already be dead-lettered. It counts as expired regardless of a
   * reader's clock or its copy of the segment.
   */
  expiredBefore?: number;
  timers?: Timer[];
  /** Requests that this endpoint sent and whose reply it has not read. */
  sentRequests?: (OpenRequest & { timeoutAt?: number; awaited?: true })[];
  /** Requests that this endpoint has not replied to, among the incoming sequences up to `receivedRequestsThrough`. */
  receivedRequests?: OpenRequest[];
  receivedRequestsThrough?: number;
  /** Requests whose reply a caller is waiting to take. */
  reservations?: Reservation[];
  /** Entries beyond `cursor` that callers have taken, in order of position. */
  takenRanges?: TakenRange[];
  /** The name of the `TakenCopy` of the last `parley.End` or `parley.Error` that a caller took. */
  finalMessageCopyName?: string;
  /** Incremented to reject delayed duplicates of a take that found its entry locked or reserved. */
  takeEpoch?: number;
  /** Locations other than the current one that may still hold this endpoint's segments. */
  formerLocations?: SegmentLocation[];
  /** Private groups whose `memberCount` still includes this endpoint. */
  groupsToLeave?: string[];
  /** Set while the endpoint has maintenance that did not fit in one transaction. */
  maintenanceDueAt?: number;
  /** Present only on a proxy. */
  remote?: ProxyState;
  /** The opposite endpoint is a proxy, and this endpoint has appended its last entry to it. */
  closeAppended?: true;
  /** The `lastReadSequence` last reported to the peer. Present only if the peer cannot query this broker for status. */
  lastReportedSequence?: number;
}

export interface EndState {
  /** Maintenance has processed the ended endpoint's log up to this position. */
  processedThrough: number;
  /** The `parley.End` or `parley.Error` that has yet to be appended to the opposite endpoint's log. */
  pendingEndMessage?: { error?: EndError };
  /** Fire and forget: the endpoint receives nothing more, not even `parley.Undelivered`. */
  silent?: true;
}

/** The failed deliveries of the entry at `cursor + 1`. */
export interface Failure {
  sequence: number;
  attempts: number;
  error: string;
  quarantinedAt?: number;
  /** The entry's type. Absent if the reader crashed without a commit. */
  type?: string;
  firstFailedAt?: number;
  /** The entry failed after another message of its type had succeeded, so the cause is not an outage. */
  poison?: true;
}

/** Until `until`, no reader receives the reply to request `sequence`, nor a system message that ends the wait for it. */
export interface Reservation {
  sequence: number;
  until: number;
  /** The request's type lists no replies, so any message without `replyTo` counts as its reply. */
  anyMessage?: true;
  /** The reply's position is greater than this. */
  afterPosition?: number;
  /** A reader found the reserved entry at `cursor + 1`, and set the endpoint's `retryAt` to `until`. */
  blocksEndpoint?: true;
}

/** `count` entries with consecutive positions and sequences, or one system message, with sequence 0. */
export interface TakenRange {
  position: number;
  sequence: number;
  count: number;
}

export interface Timer {
  name: string | null;
  id: string;
  dueAt: number;
  fired?: true;
}

export interface OpenRequest {
  sequence: number;
  type: string;
}
