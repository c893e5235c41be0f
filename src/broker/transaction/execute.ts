import type { Catalog } from '../../catalog/catalog.ts';
import { finalizeTransaction } from '../../core/transaction/finalize.ts';
import {
  type PostCommitTasks,
  ReadRequired,
  Snapshot,
  StaleReadError,
  type TransactionEnvironment,
  UnitOfWork,
} from '../../core/transaction/unit-of-work.ts';
import {
  getErrorMessage,
  isCatalogDependent,
  isInfrastructureError,
  isProblem,
  ParleyError,
} from '../../protocol/errors.ts';
import { loadReads } from './reads.ts';
import { getStoreErrorKind, sleepAfterConflict, toStorageError } from './retry.ts';
import type { StorageRuntime } from './storage-runtime.ts';
import { buildWritePlan, type PlannedChange } from './write-plan.ts';
import { createConflictError, type TransactionWriter, type WriteOptions } from './writer.ts';

const MAX_ATTEMPTS = 16;

/**
 * A synchronous function whose only effects are on `unitOfWork`. It may run any number of times, and must not swallow
 * the `ReadRequired` that the unit of work throws for a record that has not been loaded.
 */
export type TransactionFunction<T> = (unitOfWork: UnitOfWork) => T;

/** The part of a broker's runtime that the executor needs. */
export interface ExecutorRuntime extends StorageRuntime {
  config: StorageRuntime['config'] & { keepStatusMs: number };
  catalog: { getCatalog(): Promise<Catalog>; refresh(): Promise<unknown> };
  writer: TransactionWriter;
  hooks: TransactionHooks<this>;
  nextOrderKey(): number;
}

/** The points at which higher layers extend every transaction, in the order in which they are called. */
export interface TransactionHooks<Runtime> {
  /** After the transaction function. It may require further records, which are read along with the finalizer's. */
  prefetch(runtime: Runtime, unitOfWork: UnitOfWork): void;
  /** May change the finalized unit of work, and add to `participants`. Returns undefined if it has nothing to do. */
  beforeWrite(
    runtime: Runtime,
    unitOfWork: UnitOfWork,
    snapshot: Snapshot,
    participants: CommitParticipant[],
  ): Promise<void> | undefined;
  /** May set attributes of the items that are about to be written. */
  annotateItems(runtime: Runtime, unitOfWork: UnitOfWork, changes: PlannedChange[]): void;
  /** The executor does not await the result, which becomes part of `pendingEffects`. */
  afterCommit(runtime: Runtime, changes: PlannedChange[]): Promise<unknown>;
}

/** Depends on the outcome of one write attempt. Exactly one of its methods is called. */
export interface CommitParticipant {
  onCommit(written: Snapshot): Promise<void>;
  onAbort(): Promise<void>;
}

export interface TransactionOptions extends WriteOptions {
  /** Records that have already been read. */
  snapshot?: Snapshot;
  /** The transaction function is valid only for `snapshot`, so a conflict is thrown instead of retried. */
  noRetry?: boolean;
  /** Read every record from the store, in the order in which the transaction function requires them. */
  bypassCache?: boolean;
  /** The caller's signal. No write starts after it aborts. */
  signal?: AbortSignal;
}

export interface TransactionResult<T> {
  result: T;
  postCommit: PostCommitTasks;
  /** The records that the transaction read, with its changes applied. */
  snapshot: Snapshot;
  /** Resolves when the work that `afterCommit` and the participants started has finished. */
  pendingEffects: Promise<unknown>;
}

export async function createTransactionEnvironment(
  runtime: ExecutorRuntime,
  mayInline = false,
): Promise<TransactionEnvironment> {
  const { config, ports, newId, nextOrderKey } = runtime;
  const catalog = await runtime.catalog.getCatalog();
  return { catalog, now: ports.now(), keepStatusMs: config.keepStatusMs, newId, nextOrderKey, mayInline };
}

/**
 * Runs `transaction` under optimistic concurrency control: loads what it requires, writes its changes on the condition
 * that those records are unchanged, and runs it again after a conflict. It does not run the post-commit tasks.
 */
export async function executeTransaction<T>(
  runtime: ExecutorRuntime,
  transaction: TransactionFunction<T>,
  options: TransactionOptions = {},
): Promise<TransactionResult<T>> {
  const { hooks } = runtime;
  const userWriteCount = options.writes?.length ?? 0;
  let snapshot = options.snapshot ?? new Snapshot();
  let useCache = runtime.config.reuseRecords && !options.bypassCache;
  let isCatalogRefreshed = false;
  let isOnlyThrottled = true;
  const generatedIds: string[] = [];
  for (let conflictCount = 0; ;) {
    const unitOfWork = new UnitOfWork(snapshot, {
      ...(await createTransactionEnvironment(runtime, conflictCount === 0)),
      newId: createIdReplayer(runtime, generatedIds),
    });
    let isWriting = false;
    const participants: CommitParticipant[] = [];
    try {
      const result = await evaluateOrLoad(runtime, unitOfWork, snapshot, transaction, userWriteCount, useCache);
      if (result === RERUN) continue;
      const preparation = hooks.beforeWrite(runtime, unitOfWork, snapshot, participants);
      if (preparation) await preparation;
      const plan = buildWritePlan(runtime, unitOfWork, userWriteCount);
      hooks.annotateItems(runtime, unitOfWork, plan.changes);
      isWriting = true;
      if (options.signal?.aborted) throw createAbortedError(options.signal);
      await runtime.writer.apply(plan, options);
      recordWrittenItems(runtime, snapshot, plan.changes);
      const pendingEffects = Promise.all([
        hooks.afterCommit(runtime, plan.changes),
        ...participants.map((participant) => participant.onCommit(snapshot)),
      ]);
      return { result, postCommit: unitOfWork.postCommit, snapshot, pendingEffects };
    } catch (error) {
      await Promise.all(participants.map((participant) => participant.onAbort()));
      if (isInfrastructureError(error)) throw error;
      const usedCache = snapshot.cachedIds.size > 0;
      if (isProblem(error) && !isWriting) {
        // A rejection is final only if it is based neither on a cached record nor on an outdated catalog.
        if (!usedCache && (isCatalogRefreshed || !isCatalogDependent(error))) throw error;
        if (isCatalogDependent(error)) {
          await runtime.catalog.refresh();
          isCatalogRefreshed = true;
        }
        if (options.noRetry) throw createConflictError();
      } else {
        const errorKind = error instanceof StaleReadError ? 'conflict' : getStoreErrorKind(error);
        if (errorKind === 'refused') throw new ParleyError('write_refused', getErrorMessage(error), { cause: error });
        if (!errorKind) throw error;
        if (options.noRetry) throw createConflictError();
        isOnlyThrottled &&= errorKind === 'busy';
        if (++conflictCount === MAX_ATTEMPTS)
          throw isOnlyThrottled ? toStorageError('database', error) : createContentionError(error);
        if (!usedCache || errorKind !== 'conflict') await sleepAfterConflict(runtime.ports, conflictCount);
      }
      snapshot = new Snapshot();
      useCache = false;
    }
  }
}

/** A transaction function may require a record by an id that it has just generated, so each run must get the same ids. */
function createIdReplayer(runtime: ExecutorRuntime, generatedIds: string[]): () => string {
  let index = 0;
  return () => {
    if (index === generatedIds.length) generatedIds.push(runtime.newId());
    return generatedIds[index++] as string;
  };
}

const RERUN = Symbol('rerun');

/** Runs `transaction` once. If it needs further records, loads them into `snapshot` and returns `RERUN`. */
async function evaluateOrLoad<T>(
  runtime: ExecutorRuntime,
  unitOfWork: UnitOfWork,
  snapshot: Snapshot,
  transaction: TransactionFunction<T>,
  userWriteCount: number,
  useCache: boolean,
): Promise<T | typeof RERUN> {
  try {
    const result = transaction(unitOfWork);
    runtime.hooks.prefetch(runtime, unitOfWork);
    finalizeTransaction(unitOfWork, userWriteCount);
    // No write condition verifies a cached record that is only read, so it must be read from the store.
    const unverified = Array.from(unitOfWork.tracked.values()).filter(
      ({ ref, use }) => use === 'read' && snapshot.cachedIds.has(ref.id),
    );
    if (unverified.length === 0) return result;
    await loadReads(runtime, snapshot, { refs: unverified.map(({ ref }) => ref) });
  } catch (error) {
    if (!(error instanceof ReadRequired)) throw error;
    await loadReads(runtime, snapshot, error.reads, useCache);
  }
  return RERUN;
}

function recordWrittenItems(runtime: ExecutorRuntime, snapshot: Snapshot, changes: PlannedChange[]): void {
  const now = runtime.ports.now();
  for (const { ref, change } of changes) {
    if (change.kind === 'check') continue;
    const item = change.kind === 'put' ? change.item : null;
    snapshot.items.set(ref.id, item);
    if (runtime.config.reuseRecords) runtime.caches.records.set(ref, item, now);
  }
}

function createContentionError(cause: unknown): ParleyError {
  const detail = `Too many callers are writing the same records (${getErrorMessage(cause)}). Nothing was changed. Try again.`;
  return new ParleyError('busy', detail, { cause });
}

function createAbortedError({ reason }: AbortSignal): ParleyError {
  return new ParleyError('busy', 'The caller aborted the call before its write. Nothing was changed.', {
    cause: reason,
  });
}
