import type { ActivationInput } from './activation.ts';
import type { ApplyResponse } from './admin/catalog.ts';
import type * as conversations from './admin/conversations.ts';
import type { Diagnosis, DiagnosisRequest } from './admin/diagnosis.ts';
import type * as messages from './admin/messages.ts';
import type { BulkResponse, PageRequest } from './admin/paging.ts';
import type * as queues from './admin/queues.ts';
import type { CatalogDocument } from './catalog-document.ts';
import type { PeerList } from './peer-api.ts';
import type { EndRequest } from './requests.ts';

export type * from './admin/catalog.ts';
export type * from './admin/conversations.ts';
export type * from './admin/diagnosis.ts';
export type * from './admin/messages.ts';
export type * from './admin/paging.ts';
export type * from './admin/queues.ts';

/**
 * The operator API, served under `/admin`. Each call does a bounded amount of work, and queries never lock or write.
 */
export interface AdminApi {
  /** Returns the definitions that are not retired, in the form that `applyCatalog` takes. */
  catalog(): Promise<CatalogDocument>;
  applyCatalog(document: unknown, options?: { dryRun?: boolean }): Promise<ApplyResponse>;

  /** Lists the queues, ordered by name. */
  queues(page?: PageRequest): Promise<queues.QueuePage>;
  queue(queue: string): Promise<queues.QueueView>;
  /** Lists the groups that hold messages, in no guaranteed order. */
  groups(queue: string, page?: PageRequest): Promise<queues.GroupPage>;
  group(queue: string, group: string): Promise<queues.GroupDetail>;
  /** Lists the quarantined conversations, oldest first, and then those that are backing off. */
  blocked(queue: string, request?: queues.BlockedRequest): Promise<queues.BlockedPage>;
  /** Lists the waiting messages, group by group. */
  peek(queue: string, request?: messages.PeekRequest): Promise<messages.MessagePage>;
  /** Lists the messages dead-lettered, or processed and retained, since `page.cursor`. Default: from now. */
  activity(queue: string, page?: PageRequest): Promise<messages.ActivityPage>;
  /** Lists the dead letters, oldest first. */
  setAside(queue: string, request?: messages.DeadLetterRequest): Promise<messages.DeadLetterPage>;
  /** Diagnoses why a queue, or one conversation on it, is not making progress. */
  why(queue: string, request?: DiagnosisRequest): Promise<Diagnosis>;

  setActivation(queue: string, activation: ActivationInput): Promise<void>;
  /** With `options.target`, removes the activation only if that is still the queue's target. */
  removeActivation(queue: string, options?: { target?: string }): Promise<void>;
  pause(queue: string): Promise<void>;
  resume(queue: string): Promise<void>;
  /** Starts readers now: opens the schedule window, and ends the activation backoff of a failing target. */
  wake(queue: string): Promise<void>;
  /** For the next minute, a queue with no `retention` retains processed messages for two minutes, for `activity`. */
  watch(queue: string): Promise<messages.WatchLease>;
  /** Releases the lock on `group`, so that its reader's commit is rejected. No failure is counted. */
  unlock(queue: string, group: string): Promise<{ unlocked: boolean }>;
  /** Retries the conversations that `blocked` would list. */
  retryAll(queue: string, request?: queues.BlockedRequest): Promise<BulkResponse>;
  /** Erases the dead letters that `setAside` would list. */
  eraseSetAside(queue: string, request?: messages.DeadLetterRequest): Promise<BulkResponse>;

  /** Lists the peers, each with its backlog, oldest message and last error. */
  peers(): Promise<PeerList>;

  /** Returns both endpoints of a conversation, given the handle of either. */
  inspect(service: string, conversation: string): Promise<conversations.ConversationDetail>;
  /** Lists the waiting, retained and dead-lettered messages of both directions, in the order sent. */
  history(service: string, conversation: string, request?: conversations.HistoryRequest): Promise<messages.MessagePage>;
  /** Ends a conversation's backoff or quarantine immediately. */
  retry(service: string, conversation: string): Promise<void>;
  /** Dead-letters the message that a conversation is failing on. */
  skip(service: string, conversation: string, request?: conversations.SkipRequest): Promise<void>;
  /** Ends this endpoint, as its service would. */
  end(service: string, conversation: string, request?: EndRequest): Promise<void>;
  /** Resends a dead letter, at most once. `service` and `conversation` identify the receiving endpoint. */
  resend(service: string, conversation: string, message: messages.DeadLetterSelector): Promise<messages.ResendResponse>;
  /** Deletes a dead letter. The message's status is unchanged. */
  eraseMessage(service: string, conversation: string, message: messages.DeadLetterSelector): Promise<void>;
  /** Deletes both endpoints, with all their waiting, retained and dead-lettered messages. */
  erase(
    service: string,
    conversation: string,
    request?: conversations.EraseRequest,
  ): Promise<conversations.EraseResponse>;
}
