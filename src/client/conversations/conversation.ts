import type { Role } from '../../catalog/catalog.ts';
import type { ContractDefinition, SentBy, ServiceDefinition } from '../../catalog/definitions.ts';
import type { Duration } from '../../protocol/duration.ts';
import { isProblem, isTransient } from '../../protocol/errors.ts';
import type { EndError } from '../../protocol/requests.ts';
import type { ConversationView, MessageStatus } from '../../protocol/responses.ts';
import { isSystemMessageType } from '../../protocol/system-messages.ts';
import { type Channel, startDeadline } from '../calls/channel.ts';
import { type Deadline, parseDurationOption, type TimeoutOptions } from '../calls/deadline.ts';
import type { MessageOptions, Staged, TimerOptions } from '../messages/action-buffer.ts';
import { type ContractRole, findTypeSpec } from '../messages/bodies.ts';
import type { RawJson } from '../messages/json.ts';
import type { BodyArguments, Incoming, Notice, Outgoing, Received, ReplyTo } from '../messages/types.ts';
import { type ConversationAddress, ConversationReader, type PollOptions } from './conversation-reader.ts';
import { type BeginParameters, ConversationWriter, type WriteOptions } from './conversation-writer.ts';
import { NoReply, type NoReplyOptions } from './no-reply.ts';

export interface ReplyOptions extends TimeoutOptions {
  /**
   * Bounds the whole call, in real time. With 0 it polls once for the reply, under the connection's timeout.
   * Default: 30 s.
   */
  timeout?: Duration;
}

export interface ReceiveOptions extends TimeoutOptions {
  /** How long to wait for a message, in real time. Default: 0. */
  wait?: Duration;
  /** For 7 days, a `receive` on this conversation with this key returns the same message, in any process. */
  idempotencyKey?: string;
}

type BatchedMessage<Out> = Out extends { type: infer Type; body: infer Body }
  ? { type: Type } & MessageOptions & (undefined extends Body ? { body?: Body | RawJson } : { body: Body | RawJson })
  : never;

type ReplyPoll = Pick<PollOptions, 'endpointId' | 'peeksFirst'> & { replyTo: number };

const REPLY_TIMEOUT = '30s';
const DISPOSE_TIMEOUT = '5s';

/** One side of a conversation. Its writes apply in the order of the calls, awaited or not. */
export class Conversation<C extends ContractDefinition = ContractDefinition, Side extends Role = Role> {
  readonly #channel: Channel;
  readonly #service: string;
  readonly #contract: ContractDefinition;
  readonly #writer: ConversationWriter;
  readonly #reader: ConversationReader;
  /** The sequences of this object's open requests whose type lists no `replies`, so that any message is their reply. */
  readonly #requestsWithAnyReply = new Set<number>();
  /** By the caller's idempotency key: the sequence, if known, of each request whose reply may still arrive. */
  readonly #openRequests = new Map<string, number | undefined>();
  #hasEnded = false;

  constructor(channel: Channel, service: ServiceDefinition, roles: ContractRole[], start: BeginParameters | string) {
    this.#channel = channel;
    this.#service = service.name;
    this.#contract = (roles[0] as ContractRole).contract;
    this.#writer = new ConversationWriter(channel, service, roles, start);
    this.#reader = new ConversationReader(channel, this.#contract);
  }

  /** Throws before the conversation has begun, unless the caller chose the handle. */
  get handle(): string {
    return this.#writer.handle;
  }

  /** Begins now, without a message. */
  async begin(options?: WriteOptions): Promise<this> {
    await this.#write(() => {}, options);
    return this;
  }

  async send<T extends SentBy<C, Side>>(
    type: T,
    ...[body, options]: BodyArguments<Outgoing<C, Side>, T, MessageOptions & WriteOptions>
  ): Promise<{ sequence: number }> {
    const [sequence] = await this.#write((staged) => staged.send<string>(type, body, options), options);
    return { sequence: sequence as number };
  }

  /** Sends up to 1,000 messages in one transaction, and returns their sequences. */
  sendAll(messages: readonly BatchedMessage<Outgoing<C, Side>>[], options?: WriteOptions): Promise<number[]> {
    return this.#write((staged) => {
      for (const { type, body, replyTo, respondsTo } of messages as readonly ({
        type: string;
        body?: unknown;
      } & MessageOptions)[]) {
        staged.send(type, body, { replyTo, respondsTo });
      }
    }, options);
  }

  /** Sends, and returns the reply or throws `NoReply`. It consumes no other message. */
  async request<T extends SentBy<C, Side>>(
    type: T,
    ...[body, options = {}]: BodyArguments<Outgoing<C, Side>, T, MessageOptions & WriteOptions & ReplyOptions>
  ): Promise<ReplyTo<C, Side, T>> {
    if (this.#writer.isFireAndForget)
      throw new TypeError('A conversation with `end: true` receives no reply. Use send().');
    const { deadline: startedDeadline, waitEndsAt } = this.#startReplyDeadline(options);
    using deadline = startedDeadline;
    const stage = (staged: Staged): void => void staged.send<string>(type, body, options);
    const key = options.idempotencyKey;
    const [sent] = await this.#writer.write(stage, options, deadline, { awaitReply: true }).catch((error: unknown) => {
      if (key !== undefined && isProblem(error) && error.mayHaveApplied) this.#openRequests.set(key, undefined);
      throw error;
    });
    const { sequence = 0, senderId: endpointId } = sent ?? {};
    if (key !== undefined) this.#openRequests.set(key, sequence);
    if (!findTypeSpec(this.#contract, type)?.replies?.length) this.#requestsWithAnyReply.add(sequence);
    try {
      return (await this.#takeReply({ replyTo: sequence, endpointId }, waitEndsAt, deadline)) as never;
    } catch (error) {
      if (options.signal?.aborted && error === options.signal.reason)
        throw new NoReply(this.handle, sequence, undefined, { cause: error, isAborted: true });
      if (!isProblem(error)) throw error;
      throw error.with({ message: `Request ${sequence} was sent. ${error.message}`, mayHaveApplied: true });
    }
  }

  /** The reply to a request that was sent earlier, by this process or another. For 7 days it can be read again. */
  async awaitReply(sequence: number, options: ReplyOptions = {}): Promise<Incoming<C, Side>> {
    const { deadline: startedDeadline, waitEndsAt } = this.#startReplyDeadline(options);
    using deadline = startedDeadline;
    await this.#writer.waitForWrites(deadline);
    return (await this.#takeReply({ replyTo: sequence, peeksFirst: true }, waitEndsAt, deadline)) as never;
  }

  /** Consumes the next message or notice that no `request` has reserved. Undefined if none arrives within `wait`. */
  async receive(options: ReceiveOptions = {}): Promise<Incoming<C, Side> | Notice | undefined> {
    const waitMs = parseDurationOption('wait', options.wait ?? 0);
    using deadline = startDeadline(this.#channel, options, waitMs);
    await this.#writer.waitForWrites(deadline);
    const address = await this.#writer.getAddress(deadline);
    return (await this.#reader.takeNext(address, { waitMs, key: options.idempotencyKey }, deadline)) as never;
  }

  /** Ends this side. `unread` holds the messages that `request` skipped and no `receive` consumed. */
  async end({ error, ...options }: WriteOptions & { error?: EndError } = {}): Promise<{
    unread: (Incoming<C, Side> | Notice)[];
  }> {
    using deadline = startDeadline(this.#channel, options);
    const getAddress = (): Promise<ConversationAddress> => this.#writer.getAddress(deadline);
    const prepare = (): Promise<void> => this.#reader.takeUnread(getAddress, options.idempotencyKey, deadline);
    try {
      await this.#writer.write((staged) => staged.end(error && { error }), options, deadline, { prepare });
    } catch (failure) {
      if (!isProblem(failure) || !this.#reader.hasUndelivered) throw failure;
      const message = `${failure.message} Unread messages were taken: a repeat of this end returns them.`;
      throw failure.with({ message, mayHaveApplied: true });
    }
    this.#hasEnded = true;
    return { unread: this.#reader.removeUndelivered().filter(({ type }) => type !== 'parley.End') as never };
  }

  /**
   * For `await using`: ends this side if it is open, and whatever is unread is set aside. A failure is logged and not
   * thrown, since it would replace the block's own result or error. While a request under the caller's own key has no
   * reply, the side stays open, so that a repeat of the request can get it.
   */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#hasEnded) return;
    using deadline = startDeadline(this.#channel, { timeout: DISPOSE_TIMEOUT });
    try {
      await this.#reader.discardUndelivered(deadline);
      if (this.#openRequests.size === 0) await this.#writer.endIfOpen(deadline);
    } catch (error) {
      console.error(
        '%s',
        `${this.#service} could not end its conversation ${this.#writer.knownHandle ?? 'that has no handle yet'}:`,
        error,
      );
    }
  }

  /** Schedules a `parley.Timer` notice for this side. */
  async timer(timer: TimerOptions, options?: WriteOptions): Promise<void> {
    await this.#write((staged) => staged.timer(timer), options);
  }

  /** Moves this side to another group of its queue. */
  async move(group: string, options?: WriteOptions): Promise<void> {
    await this.#write((staged) => staged.move(group), options);
  }

  /** The delivery status of a message that this side sent. */
  async status(sent: number | { sequence: number }, options?: TimeoutOptions): Promise<MessageStatus> {
    const sequence = typeof sent === 'number' ? sent : sent.sequence;
    return this.#read((call) => this.#channel.api.status(this.#service, this.handle, sequence, call), options);
  }

  /** This side's state, counters, timers and open requests. */
  describe(options?: TimeoutOptions): Promise<ConversationView> {
    return this.#read((call) => this.#channel.api.conversation(this.#service, this.handle, call), options);
  }

  async #write(stage: (staged: Staged) => void, options: WriteOptions = {}): Promise<number[]> {
    using deadline = startDeadline(this.#channel, options);
    return (await this.#writer.write(stage, options, deadline)).map(({ sequence }) => sequence);
  }

  async #read<T>(call: (options: { signal: AbortSignal }) => Promise<T>, options?: TimeoutOptions): Promise<T> {
    using deadline = startDeadline(this.#channel, options);
    await this.#writer.waitForWrites(deadline);
    return await deadline.runReadStep(call);
  }

  #startReplyDeadline({ timeout = REPLY_TIMEOUT, signal }: ReplyOptions): { deadline: Deadline; waitEndsAt: number } {
    const waitMs = parseDurationOption('timeout', timeout);
    const waitEndsAt = this.#channel.runtime.now() + waitMs;
    return {
      deadline: startDeadline(this.#channel, { timeout: waitMs === 0 ? undefined : timeout, signal }),
      waitEndsAt,
    };
  }

  async #takeReply(poll: ReplyPoll, waitEndsAt: number, deadline: Deadline): Promise<Received> {
    const { replyTo } = poll;
    let isConfirmed = !poll.peeksFirst;
    const anyMessage = this.#requestsWithAnyReply.has(replyTo) || undefined;
    let outcome: NoReplyOptions = {};
    const onProgress = ({ request, error }: { request?: NoReplyOptions['request']; error?: unknown }): void => {
      isConfirmed ||= error === undefined;
      outcome = error === undefined ? { request } : { cause: error };
    };
    let message: Received | undefined;
    try {
      const address = await this.#writer.getAddress(deadline);
      const waitMs = waitEndsAt - this.#channel.runtime.now();
      message = await this.#reader.takeReply(address, { ...poll, anyMessage, waitMs, onProgress }, deadline);
    } catch (error) {
      if (!isTransient(error)) throw error;
      // The broker has not responded, so nothing confirms that the request was sent.
      if (!isConfirmed && !(isProblem(error) && error.mayHaveApplied)) throw error;
      const cause = deadline.signal.aborted ? deadline.lastRetryError : error;
      if (cause) outcome = { cause };
    }
    if (deadline.isAbortedByCaller && !message) throw deadline.signal.reason;
    if (message ? message.type !== 'parley.ReplyTimeout' : (outcome.request ?? 'open') !== 'open') {
      for (const [key, sequence] of this.#openRequests) if (sequence === replyTo) this.#openRequests.delete(key);
    }
    // The request was committed. `NoReply` distinguishes this from a failed send, which the caller would repeat.
    if (!message || isSystemMessageType(message.type))
      throw new NoReply(this.handle, replyTo, message as Notice, outcome);
    this.#requestsWithAnyReply.delete(replyTo);
    return message;
  }
}
