import { getPollIntervalMs } from '../util/polling.ts';
import { combineSignals } from '../util/signals.ts';
import type { Clock } from '../util/sleep.ts';

/** Spaces out the polls of a worker's idle loops on one queue, so that together they poll as often as one would. */
export class PollPacer {
  readonly #clock: Clock;
  #activeAt: number;
  #nextPollAt = 0;
  #activity: AbortController | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#activeAt = clock.now();
  }

  /** Resets the poll interval to its minimum, including for the loops that are waiting. */
  recordActivity(): void {
    this.#activeAt = this.#clock.now();
    this.#nextPollAt = 0;
    this.#activity?.abort(null);
    this.#activity = undefined;
  }

  /** For a loop whose poll was empty or failed. Resolves when it is to poll again, or when `signal` aborts. */
  async waitForNextPoll(signal: AbortSignal | undefined): Promise<void> {
    const { now, sleep } = this.#clock;
    this.#scheduleNextPoll();
    while (!signal?.aborted) {
      const remainingMs = this.#nextPollAt - now();
      if (remainingMs <= 0) break;
      this.#activity ??= new AbortController();
      await sleep(remainingMs, combineSignals(this.#activity.signal, signal));
    }
    this.#scheduleNextPoll();
  }

  #scheduleNextPoll(): void {
    const now = this.#clock.now();
    this.#nextPollAt = now + getPollIntervalMs(now - this.#activeAt);
  }
}
