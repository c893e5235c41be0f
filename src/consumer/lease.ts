import type { BrokerApi } from '../protocol/broker-api.ts';
import { type Duration, toMs } from '../protocol/duration.ts';
import { isProblem, isTransient } from '../protocol/errors.ts';
import type { Batch } from '../protocol/responses.ts';
import type { Clock } from '../util/sleep.ts';

export interface LeaseOptions {
  lockFor: Duration;
  clock: Clock;
  /** Keep the lock alive while the handler runs, up to this time by `clock`. */
  renewUntil?: number;
  onError?(error: unknown): void;
}

/** A reader's view of the lock on one batch. */
export class Lease {
  readonly #api: Pick<BrokerApi, 'renew'>;
  readonly #batch: Batch;
  readonly #options: LeaseOptions;
  readonly #lockMs: number;
  readonly #lost = new AbortController();
  #renewedAt: number;

  constructor(api: Pick<BrokerApi, 'renew'>, batch: Batch, options: LeaseOptions) {
    this.#api = api;
    this.#batch = batch;
    this.#options = options;
    this.#lockMs = toMs(options.lockFor);
    this.#renewedAt = options.clock.now();
  }

  /** Aborts once a renewal shows that the lock is lost. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** `minElapsedMs` is a lower bound on the time since the last renewal, since a test may have stopped the clock. */
  expiresWithin(durationMs: number, minElapsedMs: number): boolean {
    return Math.max(this.#options.clock.now() - this.#renewedAt, minElapsedMs) + durationMs >= this.#lockMs;
  }

  /** Returns whether the broker confirmed the renewal. Throws only a permanent error. */
  async renew(): Promise<boolean> {
    const { lockFor, clock, onError } = this.#options;
    try {
      await this.#api.renew(this.#batch.queue, { lock: this.#batch.lock, lockFor });
      this.#renewedAt = clock.now();
      return true;
    } catch (error) {
      if (isProblem(error, 'lock_lost')) this.#lost.abort(error);
      else if (isTransient(error)) onError?.(error);
      else throw error;
      return false;
    }
  }

  async renewWhile<T>(task: () => Promise<T>): Promise<T> {
    if (this.#options.renewUntil === undefined) return task();
    const finished = new AbortController();
    void this.#renewPeriodically(this.#options.renewUntil, finished.signal);
    try {
      return await task();
    } finally {
      finished.abort(null);
    }
  }

  async #renewPeriodically(until: number, finished: AbortSignal): Promise<void> {
    const { clock, onError } = this.#options;
    for (;;) {
      await clock.sleep(this.#lockMs / 3, finished);
      if (finished.aborted || this.lost.aborted || clock.now() >= until) return;
      // Not awaited, so that a slow renewal does not delay the next.
      this.renew().catch((error: unknown) => onError?.(error));
    }
  }
}
