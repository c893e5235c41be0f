import type { BeginParameters } from '../../protocol/peer-api.ts';
import type { EndError } from '../../protocol/requests.ts';
import type { DeadLetterReason } from '../../protocol/system-messages.ts';

/**
 * The state of a *proxy*: the local representative of an endpoint on a peer. The proxy's log holds the entries to
 * transmit, and its cursor is the last position that the peer has acknowledged. The proxy appends the entries that it
 * receives from the peer to the log of the local endpoint.
 */
export interface ProxyState {
  /** The conversation's id in the peer protocol. */
  id: string;
  /** Sent with every batch until the peer is known to have the conversation. */
  beginParameters?: BeginParameters;
  /** The peer's epoch, once it is known to have the conversation. */
  epoch?: number;
  /** The last position accepted from the peer. */
  lastReceivedPosition: number;
  /** The remote endpoint's end message has arrived. `parley.Undelivered` may still follow, until `closed`. */
  ended?: true;
  closed?: true;
  /** A received message violated the contract. It and all later messages are returned to their sender. */
  rejected?: true;
  /** The brokers disagree on the conversation. It is unknown whether positions up to `inDoubtThrough` arrived. */
  aborted?: { error: EndError; inDoubtThrough: number };
  /** This broker rejected the conversation's first batch, so the proxy has no local endpoint. */
  rejectedAtBegin?: true;

  /** The remote endpoint's `lastReadSequence`, as last reported by the peer. */
  lastReadSequence?: number;
  /** Sequences that the peer reported as undelivered. Older ranges, up to `statusUnknownThrough`, were dropped. */
  undeliveredRanges?: { from: number; to: number; reason: DeadLetterReason }[];
  statusUnknownThrough?: number;
}

/** One per peer with which this broker has had contact. */
export interface PeerState {
  epoch?: number;
  lastContactAt?: number;
  /** The peer was restored. Until this time, maintenance aborts the conversations from its earlier epochs. */
  purgeUntil?: number;
  /** This broker was restored, and has yet to send its new epoch to the peer. */
  handshakePending?: true;
}

/** One per broker, created on its first contact with a peer. */
export interface BrokerIdentity {
  epoch: number;
}
