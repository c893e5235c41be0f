import type { BlobStore, RecordStore, StoreError } from '../../ports/store.ts';
import { formatError, getErrorMessage, isProblem, ParleyError } from '../../protocol/errors.ts';
import { getJitteredDelayMs, type RetryTiming } from '../../util/sleep.ts';

// The only layer that retries storage errors. The adapters send each call once, and an error that leaves this layer is
// a ParleyError with `retried` set, which no caller retries again.

export type StorageName = 'database' | 'body store';

const MAX_ATTEMPTS = 8;

/** The delay after a write conflict: full jitter, from 10 ms up to half a second. */
export function sleepAfterConflict({ sleep, random }: RetryTiming, failureCount: number): Promise<void> {
  return sleep(random() * Math.min(5 * 2 ** failureCount, 500));
}

export const getStoreErrorKind = (error: unknown): StoreError['kind'] | undefined =>
  error instanceof Error && error.name === 'StoreError' ? (error as StoreError).kind : undefined;

/**
 * While `shouldRetry` accepts its error, calls `operation` up to 8 times in about 4 s, and after that until the delays
 * add up to `getMinDurationMs()`. Throws the last error.
 */
export async function retryOperation<T>(
  retryTiming: RetryTiming,
  operation: () => Promise<T>,
  shouldRetry: (error: unknown) => boolean,
  getMinDurationMs = (): number => 0,
): Promise<T> {
  for (let attempt = 1, sleptMs = 0; ; attempt++) {
    try {
      return await operation();
    } catch (error) {
      if (!shouldRetry(error) || (attempt >= MAX_ATTEMPTS && sleptMs >= getMinDurationMs())) throw error;
      const delayMs = getJitteredDelayMs(retryTiming, Math.min(10 * 3 ** (attempt - 1), 2000));
      await retryTiming.sleep(delayMs);
      sleptMs += delayMs;
    }
  }
}

/** The error for a storage call that changed no record: it failed permanently, or on every attempt. */
export function toStorageError(storage: StorageName, cause: unknown): ParleyError {
  if (isProblem(cause)) return cause;
  const errorKind = getStoreErrorKind(cause);
  if (!errorKind) {
    const detail = `The ${storage} rejected the call: ${formatError(cause)}. Check its permissions and its capacity.`;
    return new ParleyError('storage_failed', detail, { cause });
  }
  const [code, state] =
    errorKind === 'busy' ? (['busy', 'throttling'] as const) : (['unavailable', 'not responding'] as const);
  const detail = `The ${storage} is ${state} (${getErrorMessage(cause)}). Nothing was changed. Try again.`;
  return new ParleyError(code, detail, { cause, mayHaveApplied: false, retried: true });
}

function retryIdempotent<T>(retryTiming: RetryTiming, storage: StorageName, operation: () => Promise<T>): Promise<T> {
  return retryOperation(retryTiming, operation, (error) => getStoreErrorKind(error) !== undefined).catch(
    (error: unknown) => {
      throw toStorageError(storage, error);
    },
  );
}

/** Retries the idempotent calls. `TransactionWriter` retries conditional writes. */
export function withStoreRetries(store: RecordStore, retryTiming: RetryTiming): RecordStore {
  return {
    get: (keys) => retryIdempotent(retryTiming, 'database', () => store.get(keys)),
    query: (...args) => retryIdempotent(retryTiming, 'database', () => store.query(...args)),
    queryIndex: (...args) => retryIdempotent(retryTiming, 'database', () => store.queryIndex(...args)),
    remove: (keys) => retryIdempotent(retryTiming, 'database', () => store.remove(keys)),
    write: (change) => store.write(change),
    transact: (...args) => store.transact(...args),
  };
}

export function withBlobRetries(blobs: BlobStore, retryTiming: RetryTiming): BlobStore {
  return {
    put: (id, text) => retryIdempotent(retryTiming, 'body store', () => blobs.put(id, text)),
    get: (id) => retryIdempotent(retryTiming, 'body store', () => blobs.get(id)),
    delete: (id) => retryIdempotent(retryTiming, 'body store', () => blobs.delete(id)),
  };
}
