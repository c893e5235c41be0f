import type { JsonText } from '../../protocol/fields.ts';
import type { DeadLetterReason } from '../../protocol/system-messages.ts';
import type { EndpointAddress } from './endpoint-types.ts';

/**
 * One element of an endpoint's log: a message, or a system or control message, whose `sequence` is 0. Entries are sent
 * to peers as they are, so the fields that the peer protocol declares are wire names too.
 */
export interface Entry {
  type: string;
  sequence: number;
  body: JsonText;
  sentAt: number;
  replyTo?: number;
  /** Its type lists no replies, and its sender waits for a message with `respondsTo`. */
  awaited?: true;
  respondsTo?: number;
  expiresAt?: number;
  traceparent?: string;
  /** The id of the dead letter of which this is a resent copy. */
  originalId?: string;
  /** On a `parley.Timer`: the id of its timer. */
  timer?: string;
  /** Occupies the position of an entry that was dead-lettered ahead of the cursor. It is never delivered. */
  tombstone?: true;
  /** It came from a peer, and violated the contract or followed an entry that did. */
  rejected?: true;
  /** A placeholder for an entry whose blob is missing. Its body is `null`. */
  bodyMissing?: true;
}

/** Large `content` is written to a blob, and the record holds only the blob's id. */
export interface BlobBacked<Content> {
  content?: Content;
  blob?: string;
}

/** The entries of one endpoint's log from position `first` to position `last`, inclusive. */
export interface Segment extends EndpointAddress, BlobBacked<Entry[]> {
  first: number;
  last: number;
  /** When the segment was written to its location. The recovery delay counts from this time. */
  createdAt: number;
  /** The earliest expiry among its pending entries. */
  expiresAt?: number;
  /** A tick has marked its group ready. For a segment with `expiresAt`, that replaces the recovery scan. */
  recoveryScanned?: true;
  /** How long to retain it after it is consumed. */
  retainMs?: number;
  /** With `blob`: the entries' types and sequences, run-length encoded, in case the blob goes missing. */
  envelopes?: [type: string, firstSequence: number, count: number][];
}

/** An entry that was removed from delivery. The address is that of the endpoint that should have received it. */
export interface DeadLetter extends EndpointAddress, BlobBacked<Entry> {
  queue: string;
  /** The sending service. */
  from: string;
  contract: string;
  position: number;
  reason: DeadLetterReason;
  createdAt: number;
  group?: string;
  /** The body has been removed. At `checkAt` the record is deleted too, if its endpoint no longer exists. */
  cleared?: { action: 'erased' | 'resent'; checkAt: number };
}

/** A consumed segment that is kept until `until`. */
export interface RetainedSegment extends Segment {
  until: number;
}

/** A copy of an entry that a caller took. Until `until`, a retry of that call returns it. */
export interface TakenCopy extends EndpointAddress, BlobBacked<Entry> {
  position: number;
  until: number;
  /** On a reply's copy: `formatKeyCopyName` of the key of the call that took it, or `reader`. */
  takenBy?: string;
}
