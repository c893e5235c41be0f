import { type Change, type RecordStore, StoreError, TransactionInProgressError } from '../../ports/store.ts';
import type { UserWrite } from '../../protocol/broker-api.ts';
import { getErrorMessage, ParleyError } from '../../protocol/errors.ts';
import { RequestBatcher } from '../../util/request-batcher.ts';
import { getStoreErrorKind, retryOperation, toStorageError } from './retry.ts';
import type { StorageRuntime } from './storage-runtime.ts';
import type { WritePlan } from './write-plan.ts';

const MAX_BATCH_ITEMS = 100;
/** A character is at most 3 bytes, and a transaction at most 4 MB. */
const MAX_BATCH_CHARS = 1024 * 1024;
/** A cancelled transaction is billed in full, so after one this process stops batching for this long. */
const BATCHING_PAUSE_MS = 5000;
/** DynamoDB recovers an unfinished transaction when it is repeated 5 s or more after its first attempt. */
const IN_PROGRESS_RETRY_MS = 7000;

export interface WriteOptions {
  writes?: UserWrite[];
  /**
   * The transaction function must not apply twice, so even one change is sent as a transaction, whose token makes a
   * retry idempotent.
   */
  exactlyOnce?: boolean;
  /**
   * Send the plan even if it has only condition checks, which then waits for any transaction in progress on those
   * records.
   */
  alwaysWrite?: boolean;
}

export const createConflictError = (): StoreError =>
  new StoreError('conflict', 'The records changed while they were read.');

/** Writes this process's plans. `apply` resolves once a plan has applied; a `StoreError` means that it never will. */
export class TransactionWriter {
  readonly #runtime: StorageRuntime;
  /** The adapter, with no retries of its own. */
  readonly #store: RecordStore;
  readonly #transactions: RequestBatcher<Change[], void>;
  /** By record id: resolves to whether the write in flight has changed the record. */
  readonly #inFlight = new Map<string, Promise<boolean>>();
  #batchingPausedUntil = 0;

  constructor(runtime: StorageRuntime, store: RecordStore) {
    this.#runtime = runtime;
    this.#store = store;
    const countChars = (changes: Change[]): number =>
      changes.reduce((sum, change) => sum + (change.kind === 'put' ? change.item.data.length : 0), 0);
    this.#transactions = new RequestBatcher({
      maxConcurrentBatches: runtime.config.serialStore ? 1 : 2,
      getWeight: (changes) => Math.max(changes.length / MAX_BATCH_ITEMS, countChars(changes) / MAX_BATCH_CHARS) + 1e-9,
      sendBatch: (members) => this.#sendBatch(members),
    });
  }

  async apply(plan: WritePlan, options: WriteOptions): Promise<void> {
    const requiresWrite = plan.changes.some(({ change }) => options.alwaysWrite || change.kind !== 'check');
    if (!requiresWrite && !options.writes?.length) return;
    // Of two writes that expect the same version one must fail. Failing here saves a storage call.
    for (
      let conflicting = this.#findConflictingWrite(plan);
      conflicting;
      conflicting = this.#findConflictingWrite(plan)
    )
      if (await conflicting) throw createConflictError();
    const write = this.#sendPlan(plan, options);
    const createCompletionHandler = (applied: boolean) => (): boolean => {
      for (const { ref } of plan.changes) this.#inFlight.delete(ref.id);
      return applied;
    };
    const applied = write.then(createCompletionHandler(true), createCompletionHandler(false));
    for (const { ref, change } of plan.changes) {
      this.#inFlight.set(ref.id, change.kind === 'check' ? applied.then(() => false) : applied);
    }
    await write;
  }

  #findConflictingWrite({ changes }: WritePlan): Promise<boolean> | undefined {
    const shared = changes.find(({ ref }) => this.#inFlight.has(ref.id));
    return shared && this.#inFlight.get(shared.ref.id);
  }

  async #sendPlan(plan: WritePlan, { writes, exactlyOnce }: WriteOptions): Promise<void> {
    const runtime = this.#runtime;
    if (plan.blobCleanupPut) {
      // Uses a token: a delayed first attempt of a plain write could recreate the record, which would then delete
      // referenced blobs.
      await this.#transact([plan.blobCleanupPut]);
      await Promise.all(Array.from(plan.uploads, ([id, text]) => runtime.ports.blobs.put(id, text)));
      for (const [id, text] of plan.uploads) runtime.caches.blobs.set(id, text, text.length);
    }
    const changes = plan.changes.map(({ change }) => change);
    if (writes?.length) return this.#transact(changes, writes);
    // On AWS a plain write costs half as much as the same change in a transaction.
    if (changes[0] && changes.length === 1 && !exactlyOnce && !runtime.config.serialStore)
      return this.#writeOne(changes[0]);
    return this.#batchingPausedUntil > runtime.ports.now() ? this.#transact(changes) : this.#transactions.add(changes);
  }

  /**
   * If the batched transaction fails, each member is sent separately, so that its outcome is independent of the others.
   */
  async #sendBatch(members: Change[][]): Promise<Promise<void>[]> {
    try {
      await this.#transact(members.flat());
      return [];
    } catch (error) {
      if (!getStoreErrorKind(error)) throw error;
      if (!this.#runtime.config.serialStore) this.#batchingPausedUntil = this.#runtime.ports.now() + BATCHING_PAUSE_MS;
      if (members.length === 1) throw error;
      return members.map((changes) => this.#transact(changes));
    }
  }

  #transact(changes: Change[], writes?: UserWrite[]): Promise<void> {
    const token = this.#runtime.newId();
    return this.#retryUntilOutcomeKnown(() => this.#store.transact(changes, token, writes));
  }

  /**
   * A plain write has no token, so a retry can conflict with its own first attempt. The stored version identifies that
   * case.
   */
  #writeOne(change: Change): Promise<void> {
    const store = this.#store;
    let attempts = 0;
    return this.#retryUntilOutcomeKnown(async () => {
      try {
        attempts++;
        await store.write(change);
      } catch (error) {
        if (attempts === 1 || getStoreErrorKind(error) !== 'conflict') throw error;
        const [stored] = await store.get([change.key]);
        if (stored?.version !== (change.kind === 'put' ? change.item.version : undefined)) throw error;
      }
    });
  }

  /**
   * After a lost response, only success or a failed condition determines the outcome. After `busy`, the first attempt
   * may still apply.
   */
  async #retryUntilOutcomeKnown(write: () => Promise<void>): Promise<void> {
    let isInDoubt = false;
    let minDurationMs = 0;
    const shouldRetry = (error: unknown): boolean => {
      if (error instanceof TransactionInProgressError) minDurationMs = IN_PROGRESS_RETRY_MS;
      isInDoubt ||= getStoreErrorKind(error) === 'unknown';
      return isInDoubt && (getStoreErrorKind(error) === 'unknown' || getStoreErrorKind(error) === 'busy');
    };
    try {
      await retryOperation(this.#runtime.ports, write, shouldRetry, () => minDurationMs);
    } catch (cause) {
      const errorKind = getStoreErrorKind(cause);
      if (errorKind === 'conflict' || errorKind === 'refused' || (errorKind === 'busy' && !isInDoubt)) throw cause;
      if (!errorKind) throw toStorageError('database', cause).with({ mayHaveApplied: isInDoubt });
      const detail =
        `The database did not respond (${getErrorMessage(cause)}), so the request may or may not have applied. ` +
        'Repeat it with the same key.';
      throw new ParleyError('unavailable', detail, { cause, retried: true });
    }
  }
}
