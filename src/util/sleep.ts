/** Resolves early, without an error, when the signal aborts. */
export type Sleep = (ms: number, signal?: AbortSignal) => Promise<void>;

export interface Clock {
  /** In ms, from any origin. */
  now(): number;
  sleep: Sleep;
}

export interface RetryTiming {
  sleep: Sleep;
  /** In [0, 1). */
  random(): number;
}

/** Between half of `maxDelayMs` and all of it, so that callers that failed together do not retry together. */
export const getJitteredDelayMs = ({ random }: RetryTiming, maxDelayMs: number): number =>
  ((1 + random()) / 2) * maxDelayMs;

/** `setTimeout` fires immediately for a longer delay. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** `timers/promises` creates an error with a stack trace on each abort, and nearly every long poll ends in an abort. */
export const sleep: Sleep = (ms, signal) =>
  new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', finish);
      resolve();
    };
    let timer: NodeJS.Timeout;
    const startTimer = (remainingMs: number): void => {
      const next = remainingMs > MAX_TIMER_MS ? () => startTimer(remainingMs - MAX_TIMER_MS) : finish;
      timer = setTimeout(next, Math.min(remainingMs, MAX_TIMER_MS));
    };
    startTimer(ms);
    signal?.addEventListener('abort', finish);
  });
