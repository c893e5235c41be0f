import type { TransactWriteItem } from '@aws-sdk/client-dynamodb';
import type { ParleyError } from './errors.ts';
import type {
  CommitRequest,
  PeekNextRequest,
  ReceiveRequest,
  RenewRequest,
  RollbackRequest,
  StateRequest,
  TakeRequest,
  TransactionRequest,
  UnreserveRequest,
} from './requests.ts';
import type {
  Batch,
  ConversationView,
  MessageStatus,
  PeekNextResponse,
  RenewResponse,
  StateResponse,
  TakeResponse,
  TransactionResponse,
} from './responses.ts';

/** One of the user's own DynamoDB writes, applied in the broker's transaction. */
export type UserWrite = TransactWriteItem;

export interface CallOptions {
  /** After it aborts, the call starts no new attempt and no new write. */
  signal?: AbortSignal;
  /** @internal The transport updates it. Given only with a `signal` that has a timeout. */
  retryStatus?: RetryStatus;
}

export interface RetryStatus {
  /** The error that the call would throw if it made no further attempt. */
  error?: ParleyError;
  /** No attempt is in flight. */
  isPaused?: boolean;
}

export interface CommitOptions extends CallOptions {
  /** Direct access only. If the condition of any write fails, the call is rejected with `write_refused`. */
  writes?: UserWrite[];
  /** Propagated to the handlers of the sent messages. An invalid value is ignored, as W3C Trace Context requires. */
  traceparent?: string;
}

export interface ReaderCommitOptions extends CommitOptions {
  /** With direct access, `false` omits the idempotency record. A repeated commit then fails with `lock_lost`. */
  receipt?: boolean;
}

export interface TransactOptions extends CommitOptions {
  idempotencyKey?: string;
}

/**
 * The API for services and readers. The broker implements it and validates every argument; the HTTP client forwards it.
 * Begin, send, end, timer and move are each a transaction of one action. A rejected call throws a `ParleyError`.
 */
export interface BrokerApi {
  transact(service: string, request: TransactionRequest, options?: TransactOptions): Promise<TransactionResponse>;
  conversation(service: string, conversation: string, options?: CallOptions): Promise<ConversationView>;
  status(service: string, conversation: string, sequence: number, options?: CallOptions): Promise<MessageStatus>;

  /** Returns `undefined` if the wait timed out, the queue is paused, or `signal` aborted the wait. */
  receive(queue: string, request: ReceiveRequest, options?: CallOptions): Promise<Batch | undefined>;
  /** After any rejection other than `lock_lost`, the caller still holds the lock. */
  commit(queue: string, request: CommitRequest, options?: ReaderCommitOptions): Promise<TransactionResponse>;
  rollback(queue: string, request: RollbackRequest, options?: CallOptions): Promise<void>;
  renew(queue: string, request: RenewRequest, options?: CallOptions): Promise<RenewResponse>;
  getState(queue: string, group: string, options?: CallOptions): Promise<StateResponse>;
  putState(queue: string, group: string, request: StateRequest, options?: CallOptions): Promise<StateResponse>;

  /** Waits for one conversation's next message, or for one reply. It takes no lock and consumes nothing. */
  peekNext(queue: string, request: PeekNextRequest, options?: CallOptions): Promise<PeekNextResponse>;
  /** Consumes a message that `peekNext` returned, and keeps a copy for 7 days. */
  take(queue: string, request: TakeRequest, options?: CallOptions): Promise<TakeResponse>;
  /** Makes a reserved reply available to other readers, once its requester has stopped waiting. */
  unreserve(queue: string, request: UnreserveRequest, options?: CallOptions): Promise<void>;
}
