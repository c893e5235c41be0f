import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import type { BrokerEvent } from '../../ports/events.ts';

/** Runs and tracks the tasks that are separate Lambda invocations on AWS. */
export class BackgroundTasks {
  readonly #runningTasks = new Set<Promise<void>>();
  readonly #stopController = new AbortController();
  readonly #report: (event: BrokerEvent) => void;

  constructor(report: (event: BrokerEvent) => void) {
    this.#report = report;
    // Every reader and every waiting receive listens.
    setMaxListeners(0, this.stopping);
  }

  get stopping(): AbortSignal {
    return this.#stopController.signal;
  }

  /** Starts `task`. A failure is only reported, since the sweep recovers any lost event. */
  run(during: string, task: () => Promise<unknown>): void {
    if (this.stopping.aborted) return;
    // As with a stream or a queue, the caller continues before the task starts.
    const runningTask: Promise<void> = setImmediate()
      .then(task)
      .then(undefined, (error) => this.#report({ event: 'deferred', during, error: String(error) }))
      .then(() => void this.#runningTasks.delete(runningTask));
    this.#runningTasks.add(runningTask);
  }

  /**
   * Returns a function that enqueues an item. `handleBatch` receives one batch at a time, and equal pending items are
   * deduplicated.
   */
  createBatchQueue<Item>(
    during: string,
    batchSize: number,
    handleBatch: (items: Item[]) => Promise<unknown>,
  ): (item: Item) => void {
    const pendingItems = new Map<string, Item>();
    let isRunning = false;
    const runNextBatch = async (): Promise<void> => {
      const batch: Item[] = [];
      for (const [key, item] of pendingItems) {
        pendingItems.delete(key);
        if (batch.push(item) === batchSize) break;
      }
      try {
        await handleBatch(batch);
      } finally {
        isRunning = pendingItems.size > 0;
        if (isRunning) this.run(during, runNextBatch);
      }
    };
    return (item) => {
      pendingItems.set(JSON.stringify(item), item);
      if (!isRunning) this.run(during, runNextBatch);
      isRunning = true;
    };
  }

  async waitUntilIdle(): Promise<void> {
    while (this.#runningTasks.size > 0) await Promise.all(this.#runningTasks);
  }

  /** Aborts `stopping`, after which `run` ignores new tasks. */
  stop(): void {
    this.#stopController.abort();
  }
}
