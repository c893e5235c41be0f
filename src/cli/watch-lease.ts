import type { CommandContext } from './command-definition.ts';

/** Keeps a queue's watch lease, and reports when it takes effect and when it was interrupted. */
export class LeaseRenewer {
  readonly #context: CommandContext;
  readonly #queue: string;
  #renewAt = 0;
  #expiresAt: number | undefined;
  /** Undefined once "Following" has been printed. */
  #readyAt: number | undefined;

  constructor(context: CommandContext, queue: string) {
    this.#context = context;
    this.#queue = queue;
  }

  /** Returns the time at which every broker process has seen this renewal. */
  async renew(): Promise<number> {
    const { admin, output } = this.#context;
    const requestedAt = output.streams.now();
    const { readyInSeconds, expiresInSeconds } = await admin.watch(this.#queue);
    const readyAt = output.streams.now() + readyInSeconds * 1000;
    if (this.#expiresAt === undefined || this.#expiresAt < readyAt) {
      if (this.#expiresAt !== undefined)
        output.printNote('The watch lease expired, so processed messages may be missing.');
      this.#readyAt = readyAt;
    }
    this.#expiresAt = requestedAt + expiresInSeconds * 1000;
    this.#renewAt = requestedAt + (expiresInSeconds * 1000) / 3;
    return readyAt;
  }

  async maintain(): Promise<void> {
    const { output } = this.#context;
    if (output.streams.now() >= this.#renewAt) await this.renew();
    if (this.#readyAt === undefined || output.streams.now() < this.#readyAt) return;
    this.#readyAt = undefined;
    output.printNote(`Following ${this.#queue}.`);
  }
}
