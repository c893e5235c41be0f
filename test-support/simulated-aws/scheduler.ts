interface ScheduledEvent {
  dueAt: number;
  sequence: number;
  /** Returns true if it settled a promise, whose continuations must run before the next event. */
  run(): unknown;
}

const MAX_CLOCK_READS_PER_EVENT = 100_000;

const isEarlier = (a: ScheduledEvent, b: ScheduledEvent): boolean =>
  a.dueAt < b.dueAt || (a.dueAt === b.dueAt && a.sequence < b.sequence);

/** A virtual clock. Time moves only when every task is waiting on it, so a run depends on nothing but its seed. */
export class Scheduler {
  /** The virtual time without clock skew, in fractional epoch ms. */
  now: number;
  readonly #heap: ScheduledEvent[] = [];
  #scheduledCount = 0;
  #clockReadCount = 0;
  #failure: { error: unknown } | undefined;

  constructor(start = Date.UTC(2030, 0, 1)) {
    this.now = start;
  }

  /** `run` must return true if it settles a promise or starts a task. */
  schedule(delayMs: number, run: () => unknown): void {
    const event = { dueAt: this.now + Math.max(0, delayMs), sequence: this.#scheduledCount++, run };
    const heap = this.#heap;
    let index = heap.length;
    for (; index > 0 && isEarlier(event, heap[(index - 1) >> 1] as ScheduledEvent); index = (index - 1) >> 1)
      heap[index] = heap[(index - 1) >> 1] as ScheduledEvent;
    heap[index] = event;
  }

  /** Returns `now` to the code under test. Fails the run on a busy loop, which would otherwise hang it. */
  readClock(): number {
    if (++this.#clockReadCount < MAX_CLOCK_READS_PER_EVENT) return this.now;
    const error = new Error(`A task read the clock ${MAX_CLOCK_READS_PER_EVENT} times without awaiting it.`);
    this.fail(error);
    throw error;
  }

  sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const resolveSleep = (): boolean => {
        signal?.removeEventListener('abort', resolveSleep);
        resolve();
        return true;
      };
      signal?.addEventListener('abort', resolveSleep);
      this.schedule(signal?.aborted ? 0 : delayMs, resolveSleep);
    });
  }

  /** Starts a background task after `delayMs`. If it throws, `run` rejects. */
  spawn(delayMs: number, task: () => Promise<unknown>): void {
    this.schedule(delayMs, () => {
      task().catch((error) => this.fail(error));
      return true;
    });
  }

  fail(error: unknown): void {
    this.#failure ??= { error };
  }

  /** Advances the clock until `main` settles. */
  async run<T>(main: Promise<T>, maxEvents = Number.POSITIVE_INFINITY): Promise<T> {
    let isSettled = false;
    const markSettled = (): boolean => (isSettled = true);
    main.then(markSettled, markSettled);
    const limit = this.#scheduledCount + maxEvents;
    await null;
    for (;;) {
      // A `nextTick` callback queued from a microtask runs only once the microtask queue is empty.
      await new Promise(process.nextTick);
      if (this.#failure) throw this.#failure.error;
      if (isSettled) return main;
      do {
        if (this.#heap.length === 0) throw new Error('Deadlock: every task is waiting and no event is scheduled.');
        if (this.#scheduledCount > limit) throw new Error(`The run exceeded maxEvents (${maxEvents}).`);
      } while (this.#popEvent().run() !== true);
    }
  }

  #popEvent(): ScheduledEvent {
    const heap = this.#heap;
    const first = heap[0] as ScheduledEvent;
    const last = heap.pop() as ScheduledEvent;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && isEarlier(heap[child + 1] as ScheduledEvent, heap[child] as ScheduledEvent))
        child++;
      if (!isEarlier(heap[child] as ScheduledEvent, last)) break;
      heap[index] = heap[child] as ScheduledEvent;
      index = child;
    }
    if (heap.length > 0) heap[index] = last;
    this.now = first.dueAt;
    this.#clockReadCount = 0;
    return first;
  }
}
