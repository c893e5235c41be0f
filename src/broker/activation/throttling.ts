import pMap from 'p-map';
import type { SlotClaim } from '../../core/activation/slots.ts';
import { clearTransientBackoff, recordThrottle, releaseStandby } from '../../core/activation/throttle.ts';
import { timing } from '../../core/timing.ts';
import type { TargetOutcome } from '../../ports/invoker.ts';
import { getJitteredDelayMs } from '../../util/sleep.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { checkQueue } from './activation.ts';
import { START_CONCURRENCY } from './start.ts';

/** A throttled invocation is retried under its lock for between half of this time and all of it. */
const RETRY_WINDOW_MS = 1600;
/**
 * The retry window of a dispatcher whose target has not run yet. That dispatcher may itself have exhausted the quota.
 */
const FIRST_RETRY_WINDOW_MS = 200;
const MAX_RETRY_DELAY_MS = 200;
const PAUSE_AFTER_THROTTLE_MS = 1000;
/** Longer, since each interrupted invocation leaves a group locked. */
const PAUSE_AFTER_INTERRUPTION_MS = 3000;
/** Lambda rejects a throttled invocation at once, so one that has taken this long is running. */
const ACCEPTED_AFTER_MS = 500;

/** Invokes one dispatcher's target, and retries or pauses when Lambda throttles or interrupts an invocation. */
export class ThrottleHandler {
  readonly #runtime: BrokerRuntime;
  readonly #slotClaim: SlotClaim;
  readonly #signal: AbortSignal | undefined;
  #failure: { error: string; pauseMs: number } | undefined;
  #retryWindowMs = FIRST_RETRY_WINDOW_MS;
  #isStandby = false;
  #restarts: Promise<unknown> = Promise.resolve();

  constructor(runtime: BrokerRuntime, slotClaim: SlotClaim, signal: AbortSignal | undefined) {
    this.#runtime = runtime;
    this.#slotClaim = slotClaim;
    this.#signal = signal;
  }

  /** True from an invocation that was throttled or interrupted until `waitToRetry`. */
  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  /** `timeoutMs` is the target's timeout. Time spent on retries is deducted from `timing.coldStartMs`. */
  async invokeTarget(invoke: (timeoutMs: number) => Promise<TargetOutcome>, timeoutMs: number): Promise<TargetOutcome> {
    const runtime = this.#runtime;
    const startedAt = runtime.ports.now();
    let outcome = await this.#watchForRecovery(invoke(timeoutMs + timing.coldStartMs));
    const windowMs = 'throttled' in outcome ? getJitteredDelayMs(runtime.ports, this.#retryWindowMs) : 0;
    // Time slept is counted too, since tests may have stopped the clock.
    for (let sleptMs = 0; 'throttled' in outcome && !this.#signal?.aborted;) {
      const elapsedMs = Math.max(runtime.ports.now() - startedAt, sleptMs);
      if (elapsedMs >= windowMs) break;
      const delayMs = getJitteredDelayMs(runtime.ports, Math.min(50 + sleptMs, MAX_RETRY_DELAY_MS));
      await runtime.ports.sleep(delayMs, this.#signal);
      sleptMs += delayMs;
      outcome = await this.#watchForRecovery(invoke(timeoutMs + timing.coldStartMs - elapsedMs - delayMs));
    }
    if ('throttled' in outcome) {
      this.#failure = { error: `The target was throttled: ${outcome.throttled}`, pauseMs: PAUSE_AFTER_THROTTLE_MS };
    } else if ('interrupted' in outcome) {
      const error = `The invocation of the target was interrupted: ${outcome.interrupted}`;
      this.#failure = { error, pauseMs: PAUSE_AFTER_INTERRUPTION_MS };
    } else this.#retryWindowMs = RETRY_WINDOW_MS;
    return outcome;
  }

  /**
   * Records a pending failure. Returns true, after a pause, if this dispatcher holds the standby lease and is to retry.
   */
  async waitToRetry(): Promise<boolean> {
    if (!this.#failure || this.#signal?.aborted) return false;
    const { error, pauseMs } = this.#failure;
    await this.#restarts;
    this.#isStandby = await runTransaction(this.#runtime, (unitOfWork) =>
      recordThrottle(unitOfWork, this.#slotClaim, error),
    );
    if (!this.#isStandby) return false;
    await this.#runtime.ports.sleep(pauseMs, this.#signal);
    this.#failure = undefined;
    return true;
  }

  /** Must be awaited before the dispatcher returns. */
  async finish(): Promise<void> {
    this.#endStandby();
    await this.#restarts;
  }

  async #watchForRecovery(invocation: Promise<TargetOutcome>): Promise<TargetOutcome> {
    if (!this.#isStandby) return invocation;
    const timer = new AbortController();
    const earlyOutcome = await Promise.race([invocation, this.#runtime.ports.sleep(ACCEPTED_AFTER_MS, timer.signal)]);
    timer.abort(null);
    if (!earlyOutcome || !('throttled' in earlyOutcome || 'interrupted' in earlyOutcome)) this.#endStandby();
    return invocation;
  }

  /** The restart runs concurrently with the invocation, which may take minutes. */
  #endStandby(): void {
    if (!this.#isStandby) return;
    this.#isStandby = false;
    this.#restarts = runBestEffort(this.#runtime, 'restart', () => restartQueues(this.#runtime, this.#slotClaim));
  }
}

/** Checks every activated queue, since throttling may have delayed its scheduled events and its reader starts. */
async function restartQueues(runtime: BrokerRuntime, { token }: SlotClaim): Promise<void> {
  await runTransaction(runtime, (unitOfWork) => releaseStandby(unitOfWork, token));
  const restartQueue = async (queue: string): Promise<void> => {
    await runTransaction(runtime, (unitOfWork) => clearTransientBackoff(unitOfWork, queue));
    await checkQueue(runtime, queue);
  };
  const queues = await runtime.catalog.listDispatchedQueues();
  await pMap(queues, restartQueue, { concurrency: START_CONCURRENCY, stopOnError: false });
}
