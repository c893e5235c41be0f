import type { Key } from '../../ports/store.ts';

export interface Watch extends Disposable {
  /** Aborts when this process writes the group's record or one of its segments. */
  readonly signal: AbortSignal;
}

/**
 * Long polls in this process that take no lock, and so must be notified of a new segment even in a group that is ready.
 */
export class Watchers {
  readonly #byPartition = new Map<string, Set<AbortController>>();

  watch(partition: string): Watch {
    const controller = new AbortController();
    const controllers = this.#byPartition.getOrInsertComputed(partition, () => new Set());
    controllers.add(controller);
    return {
      signal: controller.signal,
      [Symbol.dispose]: () => {
        controllers.delete(controller);
        if (controllers.size === 0) this.#byPartition.delete(partition);
      },
    };
  }

  notify({ partition }: Key): void {
    for (const controller of this.#byPartition.get(partition) ?? []) controller.abort(null);
  }
}
