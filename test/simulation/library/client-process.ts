import type { Runtime } from '../../../src/client/calls/runtime.ts';
import { type Connection, createConnection } from '../../../src/client/connection.ts';
import type { Conversation } from '../../../src/client/conversations/conversation.ts';
import type { BeginOptions } from '../../../src/client/messages/action-buffer.ts';
import type { Environment } from './environment.ts';
import { Network } from './network.ts';

/** One process that runs the real library. After a crash none of its timers fires and no response reaches it. */
export class ClientProcess {
  readonly id: number;
  readonly runtime: Runtime;
  readonly connection: Connection;
  readonly #environment: Environment;
  readonly #canCrash: boolean;
  readonly #crash = Promise.withResolvers<void>();
  readonly #conversations = new Map<string, Conversation>();
  isAlive = true;

  constructor(environment: Environment, { canCrash }: { canCrash: boolean }) {
    const { scheduler } = environment;
    const startedAt = scheduler.now;
    this.#environment = environment;
    this.#canCrash = canCrash;
    this.id = environment.createId();
    this.runtime = {
      now: () => Math.floor(scheduler.readClock() - startedAt),
      sleep: (ms, signal) => this.whileAlive(scheduler.sleep(ms, signal)),
      newId: () => `id-${environment.createId()}`,
    };
    const { api } = new Network(environment, this);
    this.connection = createConnection(
      { api, admin: undefined },
      { runtime: this.runtime, usesShortPolls: environment.plan.usesShortPolls },
    );
  }

  /** Resolves when it crashes. */
  get crashed(): Promise<void> {
    return this.#crash.promise;
  }

  crashRandomly(): void {
    if (!this.#canCrash || !this.isAlive || !this.#environment.shouldInject('clientCrash')) return;
    this.#environment.fixture.tracer?.log(`client ${this.id}`, 'crashed');
    this.isAlive = false;
    this.#crash.resolve();
  }

  /** Settles as `promise` does, or never if the process has crashed by then. */
  whileAlive<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      promise.then(
        (value) => this.isAlive && resolve(value),
        (error) => this.isAlive && reject(error),
      );
    });
  }

  createConversation(options?: BeginOptions): Conversation {
    const { client, server, work } = this.#environment.services;
    return this.connection.as(client).conversation(server, work, options);
  }

  /** A new object, or at random the previous one for this handle, which other callers may be using. */
  reopenConversation(handle: string): Conversation {
    const { services, random } = this.#environment;
    if (!this.#conversations.has(handle) || random.chance(0.5)) {
      this.#conversations.set(handle, this.connection.as(services.client).reopen(handle, services.work));
    }
    return this.#conversations.get(handle);
  }
}
