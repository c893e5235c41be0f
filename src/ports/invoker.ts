import type { Batch } from '../protocol/responses.ts';
import type { Item } from './store.ts';

/** The argument of `broker.runReader`. Plain JSON; losing or duplicating one is safe. */
export interface ReaderStart {
  queue: string;
  slot: number;
  token: string;
  groups: string[];
  /** For a direct handoff: the batch that the sender's transaction is locking for this reader. */
  batch?: Batch;
  /** The slot's item as it was written by the claim, which saves a read. */
  claim?: Item;
  /** In a retry of a start that had a `batch`: that batch's lock, which the reader that acquires the slot releases. */
  handedLock?: string;
}

export type TargetOutcome =
  | { response: string }
  /** It ran, or may have, and threw, crashed or timed out. */
  | { crashed: string }
  /** It did not run, and will not until something is changed: it is missing, or may not be invoked. */
  | { unreachable: string }
  /** It did not run, because Lambda is at a limit or could not be reached. */
  | { throttled: string }
  /** Lambda or the connection failed during the call. It may still be running, and the message is not at fault. */
  | { interrupted: string };

export interface Invoker {
  /** Starts `broker.runReader` asynchronously. Rejects with a transient `ParleyError` if the failure is temporary. */
  startReader(start: ReaderStart): Promise<void>;
  /** Invokes an activation's target with a JSON event, and waits for the outcome. Never retries the call. */
  invokeTarget(target: string, event: string, timeoutMs: number): Promise<TargetOutcome>;
  /** Returns the reason why `target` can never be invoked, or undefined. If omitted, every target is accepted. */
  validateTarget?(target: string): Promise<string | undefined>;
}
