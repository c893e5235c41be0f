import type { LockOptions } from '../../core/groups/lock.ts';
import type { GroupName } from '../../core/records/endpoint-types.ts';
import type { Batch } from '../../protocol/responses.ts';
import type { Sleep } from '../../util/sleep.ts';

/** Which messages a long poll accepts, and how it locks them. */
export interface WaitCriteria extends LockOptions {
  max: number;
  group?: string;
  endpointId?: string;
}

/** A group to scan, or a batch that is already locked. */
export type WaitResult = { group: string } | { batch: Batch };

export interface Waiter extends WaitCriteria {
  /**
   * Removes the waiter from its wait queue. Its wait resolves with the batch that is passed to the returned function.
   */
  reserve(): (batch: Batch | undefined) => void;
  wake(group: string): void;
}

/** Long polls in this process, which a write in this process can end without waiting for the next poll. */
export class Waiters {
  readonly #sleep: Sleep;
  /** The wait queues, keyed by `formatWaitKey`. */
  readonly #waitQueues = new Map<string, Set<Waiter>>();
  readonly #notificationCounts = new Map<string, number>();

  constructor(sleep: Sleep) {
    this.#sleep = sleep;
  }

  /**
   * Increases whenever this process makes a group of `queue` ready, so that a poll can detect that it may have missed
   * one.
   */
  getNotificationCount(queue: string): number {
    return this.#notificationCounts.get(queue) ?? 0;
  }

  /** Wakes the readers of that group, and one reader of any group. */
  notify({ queue, group }: GroupName): void {
    this.#notificationCounts.set(queue, this.getNotificationCount(queue) + 1);
    for (const waiter of this.#waitQueues.get(formatWaitKey(queue, group)) ?? []) waiter.wake(group);
    this.#waitQueues.get(queue)?.values().next().value?.wake(group);
  }

  /** The longest-waiting reader that accepts the messages of `endpointId`. */
  findWaiter({ queue, group }: GroupName, endpointId: string): Waiter | undefined {
    for (const waiter of this.#waitQueues.get(formatWaitKey(queue, group)) ?? []) {
      if ((waiter.endpointId ?? endpointId) === endpointId) return waiter;
    }
    return this.#waitQueues.get(queue)?.values().next().value;
  }

  /** Returns undefined if `timeoutMs` elapses or `signal` aborts. */
  async wait(
    queue: string,
    criteria: WaitCriteria,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<WaitResult | undefined> {
    const key = formatWaitKey(queue, criteria.group);
    const waitQueue = this.#waitQueues.getOrInsertComputed(key, () => new Set());
    const done = new AbortController();
    let result: WaitResult | Promise<WaitResult | undefined> | undefined;
    const stopWaiting = (): void => {
      if (waitQueue.delete(waiter) && waitQueue.size === 0) this.#waitQueues.delete(key);
      done.abort(null);
    };
    const waiter: Waiter = {
      ...criteria,
      wake(group) {
        result = { group };
        stopWaiting();
      },
      reserve() {
        const { promise, resolve } = Promise.withResolvers<WaitResult | undefined>();
        result = promise;
        stopWaiting();
        return (batch) => resolve(batch && { batch });
      },
    };
    waitQueue.add(waiter);
    signal?.addEventListener('abort', stopWaiting);
    await this.#sleep(timeoutMs, done.signal);
    signal?.removeEventListener('abort', stopWaiting);
    if (!done.signal.aborted) stopWaiting();
    return result;
  }
}

const formatWaitKey = (queue: string, group: string | undefined): string =>
  group === undefined ? queue : `${queue}#${group}`;
