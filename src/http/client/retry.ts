import type { CallOptions } from '../../protocol/broker-api.ts';
import { isProblem, type ParleyError } from '../../protocol/errors.ts';
import { getJitteredDelayMs, type RetryTiming } from '../../util/sleep.ts';

export interface RetryOptions extends CallOptions {
  /** Whether the call may be sent again when an attempt may have applied. */
  repeatable: boolean;
  /** Attempts after the first. Default: 5, over about 5 s, or for a throttled call with `retryStatus`, no limit. */
  retries?: number;
}

const DEFAULT_RETRIES = 5;
const INITIAL_DELAY_MS = 200;
/** Bounds the delay between the end of a throttle and the next attempt. */
const MAX_DELAY_MS = 2000;

/** Retries transient errors of the network and the gateway, but not errors that the broker has already retried. */
export async function sendWithRetries<T>(
  send: () => Promise<T>,
  options: RetryOptions,
  timing: RetryTiming,
): Promise<T> {
  const { signal, retryStatus = {} } = options;
  let errorInDoubt: ParleyError | undefined;
  for (let retryCount = 0; ; retryCount++) {
    try {
      return await send();
    } catch (error) {
      if (!isProblem(error)) throw error;
      if (error.mayHaveApplied) errorInDoubt = error;
      retryStatus.error = getFinalError(error, errorInDoubt);
      if (!shouldRetry(error, retryCount, options)) throw retryStatus.error;
      retryStatus.isPaused = true;
      await timing.sleep(
        getJitteredDelayMs(timing, Math.min(INITIAL_DELAY_MS * 2 ** retryCount, MAX_DELAY_MS)),
        signal,
      );
      if (signal?.aborted) throw retryStatus.error;
      retryStatus.isPaused = false;
    }
  }
}

function shouldRetry(error: ParleyError, retryCount: number, options: RetryOptions): boolean {
  const {
    repeatable,
    signal,
    retryStatus,
    retries = error.throttled && retryStatus ? Infinity : DEFAULT_RETRIES,
  } = options;
  if (signal?.aborted || !isProblem(error, 'busy', 'unavailable') || error.retried) return false;
  return retryCount < retries && (repeatable || !error.mayHaveApplied);
}

/** If an earlier attempt may have applied, the final error must not report `mayHaveApplied: false`. */
function getFinalError(lastError: ParleyError, errorInDoubt: ParleyError | undefined): ParleyError {
  if (!errorInDoubt || lastError.mayHaveApplied) return lastError;
  if (['busy', 'forbidden', 'unavailable'].includes(lastError.code)) return errorInDoubt;
  return lastError.code === 'storage_failed' ? lastError.with({ mayHaveApplied: true }) : lastError;
}
