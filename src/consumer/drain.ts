import type { BrokerApi, CommitOptions } from '../protocol/broker-api.ts';
import type { Duration } from '../protocol/duration.ts';
import { getErrorMessage, isInfrastructureError, isProblem, isThrottled, isTransient } from '../protocol/errors.ts';
import type { Decision, RollbackRequest } from '../protocol/requests.ts';
import type { Batch } from '../protocol/responses.ts';
import { Lease, type LeaseOptions } from './lease.ts';
import type { PollPacer } from './poll-pacer.ts';

export interface BatchResult extends Pick<CommitOptions, 'writes'> {
  decision: Decision;
}

/** The handler failed without a decision, with this error message. The batch is rolled back, as if it had thrown. */
export interface BatchCrash {
  crashed: string;
}

/**
 * `lockLost` aborts once a renewal shows that the lock is lost, so no result can be committed. A result of undefined
 * leaves the lock to expire.
 */
export type BatchHandler = (batch: Batch, lockLost: AbortSignal) => Promise<BatchResult | BatchCrash | undefined>;

export interface DrainOptions extends LeaseOptions {
  max?: number;
  /** How long each receive waits. */
  wait?: Duration;
  /** Instead of `wait`: delays the receives that follow an empty or failed one. */
  pacer?: PollPacer;
  /** Read this group only. */
  group?: string;
  /** Locked already, and handled before any receive. */
  firstBatch?: Batch;
  /** Groups to try first. */
  candidateGroups?: string[];
  /** Continue when the queue is empty or the broker is unavailable, until `signal` aborts. */
  forever?: boolean;
  /** Without `forever`: how many throttled calls in a row are retried, a second apart. Default: 0. */
  throttledRetries?: number;
  signal?: AbortSignal;
  /** Called before each receive; false stops the loop. */
  shouldContinue?(): boolean | Promise<boolean>;
  /** Called with each error that does not stop the loop: a handler that threw, a rejected commit, an outage. */
  onError?(error: unknown): void;
  /** Once it aborts, a commit that fails is not sent again. */
  abandonSignal?: AbortSignal;
}

type ReaderApi = Pick<BrokerApi, 'receive' | 'commit' | 'rollback' | 'renew'>;

const OUTAGE_PAUSE_MS = 1000;
/** Near a quota single polls are often throttled, so throttling is reported only once it has lasted this long. */
const UNREPORTED_THROTTLE_MS = 5000;
/** How long a conversation waits after the storage permanently rejected its commit. */
const STORAGE_FAILURE_DELAY = '30s';

/** The reader loop: receive, handle, commit. Returns the number of batches that it received. */
export async function drainQueue(
  api: ReaderApi,
  queue: string,
  handler: BatchHandler,
  options: DrainOptions,
): Promise<number> {
  const { max, lockFor, signal, clock, pacer, throttledRetries = 0 } = options;
  const candidateGroups = options.group === undefined ? [...(options.candidateGroups ?? [])] : [];
  let batchCount = options.firstBatch ? 1 : 0;
  let failureCount = 0;
  let failingSince = 0;
  if (options.firstBatch) await handleAndCommitBatch(api, options.firstBatch, handler, options);
  while (!signal?.aborted && ((await options.shouldContinue?.()) ?? true)) {
    const [candidateGroup] = candidateGroups;
    const scope =
      candidateGroup === undefined ? { group: options.group, wait: options.wait } : { group: candidateGroup };
    try {
      const batch = await api.receive(queue, { max, lockFor, confirms: true, ...scope }, { signal });
      candidateGroups.shift();
      failureCount = 0;
      if (batch) {
        batchCount++;
        pacer?.recordActivity();
        await handleAndCommitBatch(api, batch, handler, options);
        pacer?.recordActivity();
      } else if (candidateGroup === undefined && !options.forever) break;
      else await pacer?.waitForNextPoll(signal);
    } catch (error) {
      if (signal?.aborted) break;
      const canRetry = options.forever ? isTransient(error) : isThrottled(error) && failureCount < throttledRetries;
      if (!canRetry) throw error;
      if (failureCount++ === 0) failingSince = clock.now();
      if (!isThrottled(error) || clock.now() >= failingSince + UNREPORTED_THROTTLE_MS) options.onError?.(error);
      await (pacer ? pacer.waitForNextPoll(signal) : clock.sleep(OUTAGE_PAUSE_MS, signal));
    }
  }
  return batchCount;
}

async function handleAndCommitBatch(
  api: ReaderApi,
  received: Batch,
  handler: BatchHandler,
  options: DrainOptions,
): Promise<void> {
  const { mustConfirm, ...batch } = received;
  const { queue, lock } = batch;
  const lease = new Lease(api, batch, options);
  const rollBack = (outcome: Omit<RollbackRequest, 'lock'>): Promise<void> =>
    retryWhileLocked(() => api.rollback(queue, { lock, ...outcome }), lease, options).catch((error: unknown) => {
      if (!isProblem(error, 'lock_lost')) throw error;
    });
  if (mustConfirm && !(await lease.renew())) return rollBack({});

  const toCrash = (error: unknown): BatchCrash => {
    options.onError?.(error);
    return { crashed: getErrorMessage(error) };
  };
  const result = await lease.renewWhile(() => handler(batch, lease.lost)).catch(toCrash);
  if (!result) return;
  if ('crashed' in result) return rollBack({ error: result.crashed, crashed: true });
  try {
    const { decision, writes } = result;
    // No idempotency record is needed: the loop continues in the same way whether a retry finds the commit applied or
    // the lock lost.
    await retryWhileLocked(() => api.commit(queue, { ...decision, lock }, { writes, receipt: false }), lease, options);
  } catch (error) {
    // A failure of the network or the storage must not count as a failed attempt of the message.
    if (isProblem(error, 'storage_failed')) await rollBack({ retryAfter: STORAGE_FAILURE_DELAY }).catch(() => {});
    if (isInfrastructureError(error)) throw error;
    options.onError?.(error);
    if (!isProblem(error, 'lock_lost')) await rollBack({ error: getErrorMessage(error), crashed: true });
  }
}

/** Retries a call that releases the lock for as long as the lock lasts, since until then its group has no reader. */
async function retryWhileLocked(release: () => Promise<unknown>, lease: Lease, options: DrainOptions): Promise<void> {
  for (let pausedMs = OUTAGE_PAUSE_MS; ; pausedMs += OUTAGE_PAUSE_MS) {
    try {
      await release();
      return;
    } catch (error) {
      if (!isTransient(error) || options.abandonSignal?.aborted || lease.expiresWithin(OUTAGE_PAUSE_MS, pausedMs))
        throw error;
      await options.clock.sleep(OUTAGE_PAUSE_MS, options.abandonSignal);
    }
  }
}
