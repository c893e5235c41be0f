import type { Received } from '../../../src/client/messages/types.ts';
import type { BrokerEvent } from '../../../src/ports/events.ts';
import type { DeadLetterView } from '../../../src/protocol/admin-api.ts';
import type { Message } from '../../../src/protocol/responses.ts';
import type { Body } from './services.ts';

// The library's calls and their results, and the deliveries on the network. Times are the scheduler's, in epoch ms.

/** One call of a `Conversation` method. */
export interface Call {
  id: number;
  /** `ping` and `awaitPing` are `request` and `awaitReply` for a `Ping`. */
  kind: 'begin' | 'send' | 'request' | 'awaitReply' | 'ping' | 'awaitPing' | 'receive' | 'end' | 'dispose';
  /** The tag of the message that it sends, or of the request whose reply it awaits. */
  tag?: number;
  handle?: string;
  key?: string;
  startedAt: number;
  /** The earlier of its timeout and its abort. */
  deadlineAt: number;
  /** When it settled, or its process crashed. */
  endedAt?: number;
  outcome?: 'returned' | 'threw' | 'crashed';
  messages: Received[];
  error?: Error & { code?: string; mayHaveApplied?: boolean; sequence?: number; notice?: Received };
}

/** A batch that the broker locked for a worker, whether or not the response arrived. */
export interface Delivery {
  processId: number;
  messages: Message[];
  lockedAt: number;
  /** A renewal reached the broker. */
  isRenewed?: boolean;
  /** When the broker first responded to a commit or a rollback, by applying it or with `lock_lost`. */
  releasedAt?: number;
  /** The commit or rollback was applied. */
  isCompleted?: boolean;
}

export interface HandlerRun {
  /** The id of the row that it adds to its commit, which exists only if the commit applied. */
  rowId: string;
  message: Received<string, Body & { name?: string }>;
  delivery: Delivery;
  startedAt: number;
  deadlineAt: number;
  endedAt?: number;
  outcome?: 'returned' | 'threw' | 'timedOut' | 'lockLost' | 'aborted' | 'crashed';
  timer?: { name: string; seconds: number };
}

export interface WorkerStop {
  processId: number;
  deadlineAt: number;
  endedAt: number;
}

/** One `await using` block. */
export interface Scope {
  tags: number[];
  /** Its disposal finished and logged no error. */
  isDisposed?: boolean;
}

export class History {
  readonly calls: Call[] = [];
  /** By lock token. */
  readonly deliveries = new Map<string, Delivery>();
  readonly handlerRuns: HandlerRun[] = [];
  readonly stops: WorkerStop[] = [];
  readonly scopes: Scope[] = [];
  readonly events: BrokerEvent[] = [];
  /** When the library logged that it could not end a conversation. */
  readonly disposeFailureTimes: number[] = [];
  outage?: { endedAt: number; poisonTag?: number };
}

export interface ConversationSummary {
  initiatorHandle: string;
  targetHandle: string;
  isInitiatorEnded: boolean;
  /** The last sequence that the target sent. */
  targetSentCount: number;
}

/** The broker's state once the faults have stopped and the server's queue has drained. */
export interface Audit {
  /** Before the audit ended the conversations that were still open. */
  conversations: ConversationSummary[];
  /** The handler runs whose commit applied, in the order in which they started. */
  committedRuns: HandlerRun[];
  deadLetters: DeadLetterView[];
  /** The calls from this id on were made by the audit, with no faults. */
  firstCallId: number;
}
