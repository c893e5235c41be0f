import type { Scheduler } from './scheduler.ts';

/** The `maxEventAge` of the dispatcher and of the sweep. */
const MAX_EVENT_AGE_MS = 60_000;

/** An error of Lambda's Invoke call, as the AWS SDK throws it. */
export class InvokeError extends Error {
  readonly $metadata: { httpStatusCode?: number };
  readonly code: string | undefined;

  constructor(name: string, message: string, { httpStatusCode, code }: { httpStatusCode?: number; code?: string }) {
    super(message);
    this.name = name;
    this.$metadata = { httpStatusCode };
    this.code = code;
  }
}

export const createThrottleError = (): InvokeError =>
  new InvokeError('TooManyRequestsException', 'Rate Exceeded.', { httpStatusCode: 429 });
export const createAccessDeniedError = (): InvokeError =>
  new InvokeError('AccessDeniedException', 'Not authorized.', { httpStatusCode: 403 });
export const createServiceError = (): InvokeError =>
  new InvokeError('ServiceException', 'Internal error.', { httpStatusCode: 500 });
/** The error of a request on a connection that Lambda closed while the function was frozen. */
export const createStaleSocketError = (): InvokeError =>
  new InvokeError('TimeoutError', 'socket hang up', { code: 'ECONNRESET' });

/** An account's Lambda service: one concurrency quota for all functions, and the retries that Lambda makes itself. */
export class LambdaService {
  quota = Number.POSITIVE_INFINITY;
  /** The error, if any, with which an invocation of the function is rejected now. */
  getFault: (functionName: string) => InvokeError | undefined = () => undefined;
  throttleCount = 0;
  readonly #scheduler: Scheduler;
  #runningCount = 0;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** A synchronous invocation. It rejects with an `InvokeError` if `run` was not started. */
  async invoke<T>(functionName: string, run: () => Promise<T>): Promise<T> {
    const fault = this.getFault(functionName) ?? (this.#runningCount >= this.quota ? createThrottleError() : undefined);
    if (fault) {
      this.throttleCount++;
      throw fault;
    }
    this.#runningCount++;
    try {
      return await run();
    } finally {
      this.#runningCount--;
    }
  }

  /** Lambda's retry policy for an event: retries after 1 s, doubling the delay, and drops the event at `maxAgeMs`. */
  async retryEvent(invoke: () => Promise<unknown>, maxAgeMs = MAX_EVENT_AGE_MS): Promise<void> {
    for (let delayMs = 1000, ageMs = 0; ageMs <= maxAgeMs; ageMs += delayMs, delayMs *= 2) {
      try {
        await invoke();
        return;
      } catch (error) {
        if (!(error instanceof InvokeError)) throw error;
        await this.#scheduler.sleep(delayMs);
      }
    }
  }
}
