interface PendingRequest<Input, Output> {
  input: Input;
  resolve(output: Output | Promise<Output>): void;
  reject(error: unknown): void;
}

export interface RequestBatcherOptions<Input, Output> {
  /** The maximum number of batches in flight. Further requests are buffered, but a full batch is sent regardless. */
  maxConcurrentBatches: number;
  /** The fraction of a batch's capacity that `input` uses, up to 1. */
  getWeight(input: Input): number;
  /** Returns one output for each of `inputs`, in the same order. */
  sendBatch(inputs: Input[]): Promise<(Output | Promise<Output>)[]>;
}

/** Merges concurrent requests into batches. It uses no timer, so a single request is sent in the next microtask. */
export class RequestBatcher<Input, Output> {
  readonly #options: RequestBatcherOptions<Input, Output>;
  #pending: PendingRequest<Input, Output>[] = [];
  #weight = 0;
  #inFlightCount = 0;

  constructor(options: RequestBatcherOptions<Input, Output>) {
    this.#options = options;
  }

  add(input: Input): Promise<Output> {
    const weight = this.#options.getWeight(input);
    if (this.#weight + weight > 1) this.#flush();
    this.#weight += weight;
    const { promise, resolve, reject } = Promise.withResolvers<Output>();
    if (this.#pending.push({ input, resolve, reject }) === 1) queueMicrotask(() => this.#flushIfBelowLimit());
    return promise;
  }

  #flushIfBelowLimit(): void {
    if (this.#inFlightCount < this.#options.maxConcurrentBatches) this.#flush();
  }

  #flush(): void {
    const batch = this.#pending;
    if (batch.length === 0) return;
    this.#pending = [];
    this.#weight = 0;
    this.#inFlightCount++;
    this.#options
      .sendBatch(batch.map(({ input }) => input))
      .then(
        (outputs) => {
          for (const [index, { resolve }] of batch.entries()) resolve(outputs[index] as Output);
        },
        (error: unknown) => {
          for (const { reject } of batch) reject(error);
        },
      )
      .finally(() => {
        this.#inFlightCount--;
        this.#flushIfBelowLimit();
      });
  }
}
