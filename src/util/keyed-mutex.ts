/** Runs the tasks of each key one at a time, in call order. A task with an undefined key runs immediately. */
export class KeyedMutex {
  readonly #tails = new Map<string, Promise<unknown>>();

  async runExclusive<T>(key: string | undefined, task: () => Promise<T>): Promise<T> {
    if (key === undefined) return task();
    const result = this.#tails.get(key)?.then(task, task) ?? task();
    this.#tails.set(key, result);
    try {
      return await result;
    } finally {
      if (this.#tails.get(key) === result) this.#tails.delete(key);
    }
  }
}
