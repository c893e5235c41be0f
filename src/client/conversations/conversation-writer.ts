import type { ServiceDefinition } from '../../catalog/definitions.ts';
import type { TransactOptions } from '../../protocol/broker-api.ts';
import { isProblem, quoteText } from '../../protocol/errors.ts';
import type { Action } from '../../protocol/requests.ts';
import type { ActionResult } from '../../protocol/responses.ts';
import type { Channel } from '../calls/channel.ts';
import type { Deadline, TimeoutOptions } from '../calls/deadline.ts';
import { ActionBuffer, type BeginOptions, deriveHandle, type Staged } from '../messages/action-buffer.ts';
import type { ContractRole } from '../messages/bodies.ts';
import type { ConversationAddress } from './conversation-reader.ts';

export interface WriteOptions extends TransactOptions, TimeoutOptions {
  /**
   * For 7 days, a repeat with this key returns the first response, in any process. Default: a new key for each call.
   */
  idempotencyKey?: string;
}

export interface WriteHooks {
  /** Reserves the reply to each message. */
  awaitReply?: boolean;
  /** Runs after every earlier write and before this one, unless this one begins the conversation. */
  prepare?(): Promise<void>;
}

type SentMessage = NonNullable<ActionResult['sent']>[number];

interface TransactCall {
  actions: Action[];
  options: TransactOptions & { idempotencyKey: string };
}

/** The parameters of a conversation that has not begun. */
export interface BeginParameters {
  target: ServiceDefinition | string;
  options: BeginOptions;
}

/** Makes one conversation's writes in the order of the calls, and begins it with the first that succeeds. */
export class ConversationWriter {
  readonly #channel: Channel;
  readonly #service: ServiceDefinition;
  readonly #roles: ContractRole[];
  readonly #beginParameters: BeginParameters | undefined;
  #handle: string | undefined;
  #queue: string | undefined;
  /** The idempotency key of the write that began the conversation. A repeat of that write must be the same request. */
  #beginKey: string | undefined;
  /**
   * Begin requests with a generated key that received no response. Only this object knows their keys, so only it can
   * end them.
   */
  readonly #beginsInDoubt: TransactCall[] = [];
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(channel: Channel, service: ServiceDefinition, roles: ContractRole[], start: BeginParameters | string) {
    this.#channel = channel;
    this.#service = service;
    this.#roles = roles;
    this.#beginParameters = typeof start === 'string' ? undefined : start;
    this.#handle = typeof start === 'string' ? start : start.options.conversation;
    this.#queue = this.#beginParameters && service.queue;
  }

  get handle(): string {
    if (this.#handle !== undefined) return this.#handle;
    throw new Error('The conversation has not begun. Await a send or begin() first, or choose its handle.');
  }

  get knownHandle(): string | undefined {
    return this.#handle;
  }

  get isFireAndForget(): boolean {
    return this.#beginParameters?.options.end === true;
  }

  /** Resolves when every earlier write has finished. */
  async waitForWrites(deadline: Deadline): Promise<void> {
    await deadline.runReadStep(() => this.#lastWrite);
  }

  /** The address at which the conversation's messages are read. If it has not begun, this begins it. */
  async getAddress(deadline: Deadline): Promise<ConversationAddress> {
    const service = this.#service.name;
    if (this.#isPending) await this.write(() => {}, {}, deadline);
    this.#queue ??= (
      await deadline.runReadStep((options) => this.#channel.api.conversation(service, this.handle, options))
    ).queue;
    return { queue: this.#queue, service, conversation: this.handle };
  }

  /** `stage` runs at once, so later changes to a body are not sent. Returns an entry for each message. */
  async write(
    stage: (staged: Staged) => void,
    { idempotencyKey, writes = [], traceparent }: WriteOptions,
    deadline: Deadline,
    { awaitReply, prepare }: WriteHooks = {},
  ): Promise<SentMessage[]> {
    const { newId } = this.#channel.runtime;
    const buffer = new ActionBuffer(newId, awaitReply ? { awaitReply } : undefined);
    stage(buffer.getStaged('', this.#roles));
    buffer.write(writes);
    const options = { idempotencyKey: idempotencyKey ?? newId(), writes: buffer.writes, traceparent };
    return this.#enqueue(deadline, async () => {
      await deadline.runReadStep(() => buffer.validateBodies());
      if (!this.#isPending) await prepare?.();
      return this.#apply(buffer.actions[0], options, idempotencyKey === undefined, deadline);
    });
  }

  /** Ends each conversation that this object has begun or may have begun. It does not begin a pending one. */
  endIfOpen(deadline: Deadline): Promise<void> {
    const ignoreEnded = (error: unknown): void => {
      if (!isProblem(error, 'conversation_ended', 'unknown_conversation', 'conversation_exists')) throw error;
    };
    return this.#enqueue(deadline, async () => {
      for (const request of this.#beginsInDoubt.splice(0)) await this.#endInDoubt(request, deadline).catch(ignoreEnded);
      if (!this.#isPending && !this.isFireAndForget) await this.#end(this.handle, deadline).catch(ignoreEnded);
    });
  }

  get #isPending(): boolean {
    return this.#beginParameters !== undefined && this.#beginKey === undefined;
  }

  #enqueue<T>(deadline: Deadline, operation: () => Promise<T>): Promise<T> {
    const previous = this.#lastWrite;
    const result = deadline.runReadStep(() => previous).then(operation);
    // A write that times out in the queue must not let its successor overtake its predecessor.
    this.#lastWrite = result.then(
      () => {},
      () => previous,
    );
    return result;
  }

  async #apply(
    action: Action | undefined,
    options: TransactCall['options'],
    isKeyGenerated: boolean,
    deadline: Deadline,
  ): Promise<SentMessage[]> {
    const { idempotencyKey } = options;
    const beginParameters = (this.#beginKey ?? idempotencyKey) === idempotencyKey ? this.#beginParameters : undefined;
    const actions = beginParameters
      ? this.#buildBeginActions(beginParameters, action, idempotencyKey)
      : action && [withConversation(action, this.handle)];
    if (!actions && !options.writes?.length) return [];

    const request = { actions: actions ?? [], options };
    const result = await this.#transact(request, deadline).catch((error: unknown) => {
      if (!isKeyGenerated || !isProblem(error) || !error.mayHaveApplied) throw error;
      if (beginParameters) this.#beginsInDoubt.push(request);
      throw error.with({ message: `${error.message} Its idempotencyKey is ${quoteText(idempotencyKey)}.` });
    });
    if (beginParameters) {
      this.#handle = result?.conversation;
      this.#beginKey = idempotencyKey;
    }
    return result?.sent ?? [];
  }

  async #transact({ actions, options }: TransactCall, deadline: Deadline): Promise<ActionResult | undefined> {
    const { results } = await deadline.runWriteStep((callOptions) =>
      this.#channel.api.transact(this.#service.name, { actions }, { ...options, ...callOptions }),
    );
    return results[0];
  }

  async #end(conversation: string, deadline: Deadline): Promise<void> {
    const options = { idempotencyKey: this.#channel.runtime.newId() };
    await this.#transact({ actions: [{ end: { conversation } }], options }, deadline);
  }

  /**
   * Uses the begin's key for an empty, fire-and-forget conversation, after which the begin can never apply. If the key
   * is taken, the begin did apply, and repeating it only returns its handle.
   */
  async #endInDoubt(request: TransactCall, deadline: Deadline): Promise<void> {
    const { actions, options } = request;
    const begin = actions[0]?.begin;
    if (!begin || begin.end) return;
    try {
      const empty = { begin: { ...begin, messages: undefined, end: true } };
      await this.#transact({ actions: [empty], options: { idempotencyKey: options.idempotencyKey } }, deadline);
    } catch (error) {
      if (!isProblem(error, 'idempotency_mismatch')) throw error;
      const { conversation } = (await this.#transact(request, deadline)) ?? {};
      if (conversation !== undefined) await this.#end(conversation, deadline);
    }
  }

  #buildBeginActions(
    { target, options }: BeginParameters,
    action: Action | undefined,
    idempotencyKey: string,
  ): Action[] {
    const to = typeof target === 'string' ? target : target.name;
    const begin = { ...options, to, contract: this.#roles[0]?.contract.name };
    if (!action || action.send) return [{ begin: { ...begin, messages: action?.send?.messages } }];
    // A second action has to name the conversation, so it cannot wait for the broker's handle.
    const conversation = options.conversation ?? deriveHandle(idempotencyKey, 0);
    return [{ begin: { ...begin, conversation } }, withConversation(action, conversation)];
  }
}

/** An action is staged before its conversation's handle may be known. */
function withConversation(action: Action, conversation: string): Action {
  return Object.fromEntries(
    Object.entries(action).map(([kind, details]) => [kind, Object.assign({}, details, { conversation })]),
  );
}
