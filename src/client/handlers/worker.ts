import { addAbortListener, setMaxListeners } from 'node:events';
import { type BatchResult, type DrainOptions, drainQueue } from '../../consumer/drain.ts';
import { PollPacer } from '../../consumer/poll-pacer.ts';
import type { PullEvent } from '../../protocol/activation.ts';
import type { BrokerApi } from '../../protocol/broker-api.ts';
import type { Duration } from '../../protocol/duration.ts';
import { limits } from '../../protocol/limits.ts';
import type { Batch } from '../../protocol/responses.ts';
import { combineSignals } from '../../util/signals.ts';
import { parseDurationOption } from '../calls/deadline.ts';
import { type Runtime, systemRuntime } from '../calls/runtime.ts';
import { createDeadlineCheck, getReserveMs } from './lambda-events.ts';
import type { ProcessBatchOptions } from './process-batch.ts';

export interface WorkOptions {
  /** Read this group only, as a kiosk reads only its own replies. */
  group?: string;
  /** Default: every queue that is served. */
  queue?: string;
  /** How many groups are handled concurrently on each queue. Default: 1. */
  concurrency?: number;
  /** The maximum number of messages in one batch. Default: 100. */
  max?: number;
  /**
   * The lock duration, for which a crashed worker blocks its group. A running worker renews its lock. Default: 60 s.
   */
  lockFor?: Duration;
  /** A handler that runs for this long fails its message, and the worker continues. Default: 15 minutes. */
  timeout?: Duration;
  /** How long a stopping worker waits for a handler. It then releases the message, uncounted. Default: 20 s. */
  stopTimeout?: Duration;
  /** Aborting it stops the worker gracefully. */
  signal?: AbortSignal;
}

export interface Worker {
  /**
   * Lets running handlers finish, commits them and releases the rest of each batch, with no failure counted. It takes
   * at most `stopTimeout` plus 5 s.
   */
  stop(): Promise<void>;
  /** Resolves once stopped. Rejects on a permanent error, such as a missing grant. */
  readonly done: Promise<void>;
}

/** The queues, batch size and callbacks of a `Served` value's readers. */
export interface WorkerConfig {
  queues: readonly string[];
  max: number;
  processBatch(batch: Batch, options: Omit<ProcessBatchOptions, 'onError'>): Promise<BatchResult>;
  onError(error: unknown): void;
}

/** The members of `Connection` that a reader uses. */
export interface WorkerConnection {
  api: BrokerApi;
  runtime?: Runtime;
  usesShortPolls?: boolean;
}

type ReaderOptions = Omit<DrainOptions, 'clock'>;

const LOCK_SECONDS = 60;
/** About as long as a call's default timeout. */
const THROTTLED_RETRIES = 60;
const HANDLER_TIMEOUT = '15m';
const STOP_TIMEOUT = '20s';
/** For the last commits, after `stopTimeout`. */
const FINAL_COMMIT_MS = 5000;

export function startWorker(
  connection: WorkerConnection,
  config: WorkerConfig,
  options: WorkOptions,
  until: 'stopped' | 'empty',
): Worker {
  const { concurrency = 1, queue, group, max = config.max, lockFor = LOCK_SECONDS } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new RangeError(`concurrency is ${concurrency}. Expected a positive integer.`);
  }
  const timeoutMs = parseDurationOption('timeout', options.timeout ?? HANDLER_TIMEOUT);
  if (timeoutMs === 0) throw new RangeError('timeout is 0, which would fail every handler. Use a longer duration.');
  const stopTimeoutMs = parseDurationOption('stopTimeout', options.stopTimeout ?? STOP_TIMEOUT);
  const { runtime = systemRuntime } = connection;
  const [stopping, abandoning, finished] = [new AbortController(), new AbortController(), new AbortController()];
  const signal = combineSignals(stopping.signal, options.signal);
  const abandon = abandoning.signal;
  setMaxListeners(0, signal, abandon);

  const loops = (queue === undefined ? config.queues : [queue]).flatMap((name) => {
    const pollOptions = connection.usesShortPolls ? { pacer: new PollPacer(runtime) } : { wait: limits.waitSeconds };
    const retryOptions =
      until === 'stopped' ? { forever: true, ...pollOptions } : { throttledRetries: THROTTLED_RETRIES };
    const drainOptions: ReaderOptions = { group, max, lockFor, signal, abandonSignal: abandon, ...retryOptions };
    return Array.from({ length: concurrency }, () =>
      runReader(connection, name, config, drainOptions, { watchdog: { timeoutMs, abandon } }),
    );
  });
  // One reader's permanent error stops the others, and is reported once they have released their batches.
  const errors: unknown[] = [];
  const stopOnError = (error: unknown): void => {
    errors.push(error);
    stopping.abort();
  };

  async function enforceStopTimeout(): Promise<void> {
    await new Promise((resolve) => {
      const listener = addAbortListener(signal, resolve);
      addAbortListener(finished.signal, () => listener[Symbol.dispose]());
    });
    await runtime.sleep(stopTimeoutMs, finished.signal);
    abandoning.abort();
    await runtime.sleep(FINAL_COMMIT_MS, finished.signal);
    if (!finished.signal.aborted)
      config.onError(new Error('The worker stopped while a call to the broker had no response.'));
  }
  const done = Promise.race([Promise.all(loops.map((loop) => loop.catch(stopOnError))), enforceStopTimeout()]).then(
    () => {
      finished.abort(null);
      if (errors.length > 0) throw errors[0];
    },
  );
  return {
    done,
    stop() {
      stopping.abort();
      return done;
    },
  };
}

/** Drains the queue for a function that was started in `pull` mode, and returns before the function's timeout. */
export async function runPullInvocation(
  connection: WorkerConnection,
  config: WorkerConfig,
  event: PullEvent,
  signal?: AbortSignal,
): Promise<void> {
  const { now } = connection.runtime ?? systemRuntime;
  const timeoutMs = event.timeoutSeconds * 1000;
  const deadline = now() + timeoutMs;
  const isNearDeadline = createDeadlineCheck(() => deadline - now(), now);
  const lockFor = Math.min(LOCK_SECONDS, Math.ceil(event.timeoutSeconds) + 1);
  const drainOptions: ReaderOptions = {
    candidateGroups: event.groups,
    max: config.max,
    lockFor,
    signal,
    renewUntil: deadline,
    shouldContinue: () => !isNearDeadline(),
  };
  await runReader(connection, event.queue, config, drainOptions, {
    // The first message of a batch is handled even near the deadline, so that slow handlers still make progress.
    shouldStop: (handledCount) => handledCount > 0 && isNearDeadline(),
    getRemainingMs: () => deadline - getReserveMs(timeoutMs) - now(),
  });
}

function runReader(
  { api, runtime = systemRuntime }: WorkerConnection,
  queue: string,
  config: WorkerConfig,
  options: ReaderOptions,
  batchOptions: Omit<ProcessBatchOptions, 'onError'>,
): Promise<number> {
  const handler = (batch: Batch, lockLost: AbortSignal): Promise<BatchResult> => {
    const shouldStop = (handledCount: number): boolean =>
      Boolean(lockLost.aborted || options.signal?.aborted || batchOptions.shouldStop?.(handledCount));
    return config.processBatch(batch, { ...batchOptions, shouldStop, lockLost, runtime });
  };
  return drainQueue(api, queue, handler, { renewUntil: Infinity, ...options, clock: runtime, onError: config.onError });
}
