// Fake timers for code that reads the system clock, such as the client's timeouts. Network I/O stays real.
import { onTestFinished, vi } from 'vitest';

/** Fakes `setTimeout` and `performance.now` until the current test ends. */
export function useFakeTimeouts(): void {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
}

/**
 * Waits until `isStalled` returns true, with the fake timers running no faster than real time. Then advances them in
 * steps of 250 ms until `call` settles, and returns its outcome.
 */
export async function skipToTimeout<T>(call: Promise<T>, isStalled: () => boolean): Promise<T> {
  let isSettled = false;
  void Promise.allSettled([call]).then(() => {
    isSettled = true;
  });
  // With fake timers, each poll of `vi.waitUntil` advances them by its interval.
  await vi.waitUntil(() => isSettled || isStalled(), { timeout: 10_000, interval: 5 });
  await vi.waitUntil(() => vi.advanceTimersByTimeAsync(250).then(() => isSettled), { timeout: 10_000, interval: 1 });
  return call;
}
