import type { CallOptions, RetryStatus } from '../../protocol/broker-api.ts';
import { DURATION_HELP, type Duration, toMs } from '../../protocol/duration.ts';
import { isThrottled, ParleyError } from '../../protocol/errors.ts';
import type { Clock } from '../../util/sleep.ts';

export interface TimeoutOptions {
  /** Bounds the whole call, retries included, in real time. Default: the connection's, which is 60 s. */
  timeout?: Duration;
  signal?: AbortSignal;
}

type Step<T> = (options: Required<CallOptions>) => Promise<T>;

export function parseDurationOption(name: string, value: Duration): number {
  const durationMs = typeof value === 'number' || typeof value === 'string' ? toMs(value) : Number.NaN;
  if (Number.isNaN(durationMs)) throw new RangeError(`${name} is ${JSON.stringify(value)}, but ${DURATION_HELP}.`);
  return durationMs;
}

/** One timeout and the caller's signal, over every step of one library call. Dispose of it when the call ends. */
export class Deadline implements Disposable {
  readonly #controller = new AbortController();
  readonly #timer = new AbortController();
  readonly #callerSignal: AbortSignal | undefined;
  readonly #timeoutMs: number;
  readonly #rejecters = new Set<() => void>();
  /** The retry status of the latest step. */
  #retryStatus: RetryStatus = {};
  #errorBeforeAbort: Error | undefined;
  readonly #onCallerAbort = (): void => this.#abort(this.#callerSignal?.reason);

  constructor(clock: Clock, timeoutMs: number, callerSignal?: AbortSignal) {
    callerSignal?.throwIfAborted();
    this.#timeoutMs = timeoutMs;
    this.#callerSignal = callerSignal;
    callerSignal?.addEventListener('abort', this.#onCallerAbort);
    void clock.sleep(timeoutMs, this.#timer.signal).then(() => {
      if (!this.#timer.signal.aborted)
        this.#abort(new DOMException(`No result in ${timeoutMs / 1000} s`, 'TimeoutError'));
    });
  }

  /** Aborts at the timeout, or with the caller's signal. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Once `signal` has aborted: the last error of the running step, other than the one that the abort itself causes. */
  get lastRetryError(): Error | undefined {
    return this.#errorBeforeAbort;
  }

  get isAbortedByCaller(): boolean {
    return this.signal.aborted && this.signal.reason === this.#callerSignal?.reason;
  }

  /** Runs a step that changes nothing. If the caller aborts, it rejects with the signal's reason. */
  runReadStep<T>(step: Step<T>): Promise<T> {
    return this.#run(step, false);
  }

  /** Runs a step that may apply even after the deadline, in which case it rejects with `mayHaveApplied`. */
  runWriteStep<T>(step: Step<T>): Promise<T> {
    return this.#run(step, true);
  }

  [Symbol.dispose](): void {
    this.#timer.abort(null);
    this.#callerSignal?.removeEventListener('abort', this.#onCallerAbort);
  }

  #run<T>(step: Step<T>, isWrite: boolean): Promise<T> {
    const { signal } = this;
    if (signal.aborted) return Promise.reject(this.#createError(false));
    const retryStatus: RetryStatus = {};
    this.#retryStatus = retryStatus;
    return new Promise((resolve, reject) => {
      const rejectOnAbort = (): void => reject(this.#createError(isWrite && isInDoubt(retryStatus)));
      this.#rejecters.add(rejectOnAbort);
      Promise.try(step, { signal, retryStatus })
        .then(resolve, reject)
        .then(() => this.#rejecters.delete(rejectOnAbort));
    });
  }

  #abort(reason: unknown): void {
    if (!this.signal.aborted) this.#errorBeforeAbort = this.#retryStatus.error;
    this.#controller.abort(reason);
    for (const reject of this.#rejecters) reject();
  }

  #createError(mayHaveApplied: boolean): unknown {
    const cause: unknown = this.signal.reason;
    if (this.isAbortedByCaller && !mayHaveApplied) return cause;
    const event = this.isAbortedByCaller ? 'was aborted' : `reached its timeout of ${this.#timeoutMs / 1000} s`;
    const outcome = mayHaveApplied
      ? 'The request may have been sent and applied. Repeat it only with the same idempotency key.'
      : `Nothing was ${this.#retryStatus.error ? '' : 'sent or '}changed.`;
    const { error } = this.#retryStatus;
    const lastFailure = error ? ` Last failure: ${error.message}` : '';
    const throttled = isThrottled(error);
    const detail = `The call ${event}. ${outcome}${lastFailure}`;
    return new ParleyError('unavailable', detail, { cause, mayHaveApplied, throttled });
  }
}

/** Between two attempts, the outcome of a write is that of the attempts so far. */
const isInDoubt = ({ isPaused, error }: RetryStatus): boolean => !isPaused || error?.mayHaveApplied === true;
