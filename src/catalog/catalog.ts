import type { JsonText } from '../protocol/fields.ts';

/** The catalog as the broker uses it: names resolved, defaults filled in and retired definitions kept. */
export interface Catalog {
  /** 0 before the first apply. */
  version: number;
  /** The number of partitions of the due index. It never decreases, or the sweep would miss the removed partitions. */
  dueShards: number;
  /** Always has `DEFAULT`. */
  contracts: ReadonlyMap<string, Contract>;
  services: ReadonlyMap<string, Service>;
  queues: ReadonlyMap<string, Queue>;
  peers: ReadonlyMap<string, Peer>;
  /** From a service's name to the peers that host it. */
  routes: ReadonlyMap<string, Route>;
}

interface Definition {
  name: string;
  /** The catalog version that retired it. Conversations begun before that version keep using it. */
  retiredIn?: number;
}

export type Role = 'initiator' | 'target';
export type BodyFormat = 'json' | 'text' | 'xml' | 'binary' | 'empty';

/** A reply type that a request no longer lists. It stays valid in conversations begun before version `droppedIn`. */
export interface FormerReply {
  name: string;
  droppedIn: number;
}

export interface MessageType extends Definition {
  sentBy: Role | 'any';
  format: BodyFormat;
  /** The types that reply to this one. A type with any is a request. */
  replies: readonly string[];
  formerReplies: readonly FormerReply[];
  /** Whether it can be sent only as a reply. */
  isReply: boolean;
  /** Whether any request lists it as a reply, or did in an earlier catalog version. */
  mayReply: boolean;
  replyWithinMs?: number;
  expiresAfterMs?: number;
  /** Throws `malformed_json`, `invalid_body` or `limit_exceeded`. An omitted body is passed as the JSON text `null`. */
  validateBody(body: JsonText): void;
}

export interface Contract extends Definition {
  types: ReadonlyMap<string, MessageType>;
}

export interface Acceptance {
  /** The services that may begin a conversation under the contract. Default: any. */
  from?: readonly string[];
  queue: string;
}

export interface Service extends Definition {
  /** The queue for the conversations that this service initiates. */
  queue: string;
  /** The contracts that it currently accepts as a target, by name. */
  accepts: ReadonlyMap<string, Acceptance>;
  /** Every queue that it has ever used. */
  queues: readonly string[];
}

export interface Queue extends Definition {
  targetGroups: 'none' | 'named' | 'existing';
  maxAttempts: number;
  onPoison: 'quarantine' | 'end';
  /** How long processed messages are kept for operators. */
  retentionMs?: number;
  /**
   * The number of partitions of the ready index. It never decreases, or groups in removed partitions would not be
   * found.
   */
  shards: number;
}

export interface Peer extends Definition {
  url?: string;
  region?: string;
  role?: string;
  collect: boolean;
  drain: boolean;
}

export interface Route extends Definition {
  peers: readonly string[];
  /** Every peer that has ever hosted the service: open conversations stay where they began. */
  formerPeers: readonly string[];
}
