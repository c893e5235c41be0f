import { hash } from 'node:crypto';
import type { ContractDefinition } from '../../catalog/definitions.ts';
import { formatError, isProblem, isTransient, ParleyError, quoteText } from '../../protocol/errors.ts';
import { splitMessageId } from '../../protocol/message-id.ts';
import type { TakeRequest } from '../../protocol/requests.ts';
import type { Message, PeekNextResponse } from '../../protocol/responses.ts';
import { isFinalMessageType, isSystemMessageType } from '../../protocol/system-messages.ts';
import type { Channel } from '../calls/channel.ts';
import { Deadline } from '../calls/deadline.ts';
import { decodeMessage } from '../messages/bodies.ts';
import type { Received } from '../messages/types.ts';
import { prepareNextPoll } from './reply-polls.ts';

export interface ConversationAddress {
  queue: string;
  service: string;
  conversation: string;
}

export interface PollOptions extends Pick<TakeRequest, 'replyTo' | 'anyMessage'> {
  waitMs: number;
  /** The caller's idempotency key. */
  key?: string;
  /** The id of the endpoint that sent the request. */
  endpointId?: string;
  /** The first peek does not wait, so that `onProgress` confirms the conversation at once. */
  peeksFirst?: boolean;
  /** Take nothing beyond this position. */
  throughPosition?: number;
  /** Called after each poll that returned no message, and after each transient error that is retried. */
  onProgress?(progress: { request?: PeekNextResponse['request']; error?: unknown }): void;
}

interface Take {
  queue: string;
  request: TakeRequest;
  message: Received;
}

const RETRY_DELAY_MS = 250;
/** How long a finished call waits for the removal of its reservation, which then continues in the background. */
const UNRESERVE_WAIT_MS = 250;

/**
 * Reads one conversation for its callers. It peeks, which consumes nothing and can be aborted at any time, and then
 * takes that one message, of which the broker keeps a copy.
 */
export class ConversationReader {
  readonly #channel: Channel;
  readonly #contract: ContractDefinition;
  /** Takes that received no response before their call ended. A later call repeats them, and receives the message. */
  #takesInDoubt: Take[] = [];
  /** The results of those repeats, and what `takeUnread` took, until a caller gets them. Sorted by position. */
  #undelivered: Take[] = [];
  /** The position of the last reply that was taken from behind unread messages. */
  #passedPosition = 0;

  constructor(channel: Channel, contract: ContractDefinition) {
    this.#channel = channel;
    this.#contract = contract;
  }

  /** The next message that no request has reserved. */
  async takeNext(address: ConversationAddress, poll: PollOptions, deadline: Deadline): Promise<Received | undefined> {
    if (poll.key !== undefined) return (await this.#poll(address, poll, deadline))?.message;
    await this.#repeatTakesInDoubt(deadline);
    // The message of a failed `receive` is returned first, since only replies can also be read with `awaitReply`.
    const index = this.#undelivered.findIndex(({ request }) => request.replyTo === undefined);
    const [take] = this.#undelivered.splice(Math.max(index, 0), 1);
    return (take ?? (await this.#poll(address, poll, deadline)))?.message;
  }

  /** The reply to `poll.replyTo`, or the notice that ends the wait for it. */
  async takeReply(
    address: ConversationAddress,
    poll: PollOptions & { replyTo: number },
    deadline: Deadline,
  ): Promise<Received | undefined> {
    let message: Received | undefined;
    try {
      message = (await this.#poll(address, poll, deadline))?.message;
      this.#takesInDoubt = this.#takesInDoubt.filter((take) => take.message.id !== message?.id);
      this.#undelivered = this.#undelivered.filter((take) => take.message.id !== message?.id);
      return message;
    } finally {
      const isStillReserved = !message || isFinalMessageType(message.type) || message.type === 'parley.ReplyTimeout';
      if (isStillReserved) await this.#unreserve(address, poll.replyTo);
    }
  }

  /**
   * Takes the messages that requests have skipped, which `removeUndelivered` returns. Their keys derive from `endKey`,
   * so a repeat of that end, by any object, receives them again.
   */
  async takeUnread(
    getAddress: () => Promise<ConversationAddress>,
    endKey: string | undefined,
    deadline: Deadline,
  ): Promise<void> {
    await this.#repeatTakesInDoubt(deadline);
    if (!this.#passedPosition && endKey === undefined) return;
    const address = await getAddress();
    for (let index = 0; ; index++) {
      const key = endKey === undefined ? undefined : hash('sha256', `unread ${index} ${endKey}`, 'base64url');
      const poll = { waitMs: 0, key, throughPosition: this.#passedPosition };
      // A message that cannot be decoded is set aside by the end, with those behind it.
      const take = await this.#poll(address, poll, deadline).catch((error: unknown) => {
        if (!isProblem(error, 'invalid_body', 'unknown_type', 'unknown_conversation')) throw error;
      });
      if (!take) break;
      this.#addUndelivered(take);
    }
    this.#passedPosition = 0;
  }

  get hasUndelivered(): boolean {
    return this.#undelivered.length + this.#takesInDoubt.length > 0;
  }

  removeUndelivered(): Received[] {
    return this.#undelivered.splice(0).map(({ message }) => message);
  }

  /** Sets aside the messages that were taken for no caller. A reply stays available to a repeat of its request. */
  async discardUndelivered(deadline: Deadline): Promise<void> {
    this.#takesInDoubt = this.#takesInDoubt.filter(({ request }) => request.replyTo === undefined);
    await this.#repeatTakesInDoubt(deadline);
    for (const { queue, request, message } of this.#undelivered.splice(0)) {
      if (request.replyTo !== undefined || isSystemMessageType(message.type)) continue;
      await deadline.runWriteStep((options) => this.#channel.api.take(queue, { ...request, discard: true }, options));
    }
  }

  async #poll(address: ConversationAddress, poll: PollOptions, deadline: Deadline): Promise<Take | undefined> {
    const { api, runtime } = this.#channel;
    const { queue, ...endpoint } = address;
    const { replyTo, anyMessage, key } = poll;
    const startedAt = runtime.now();
    const endsAt = startedAt + poll.waitMs;
    /** Set from the peek until the take has its response. */
    let take: Take | undefined;
    let isInDoubt = false;
    let shouldWait = !poll.peeksFirst;
    for (;;) {
      try {
        if (!take) {
          const wait = shouldWait ? await prepareNextPoll(this.#channel, { startedAt, endsAt }, deadline.signal) : 0;
          const peek = { ...endpoint, replyTo, anyMessage, key, wait };
          const {
            message,
            taken,
            request,
            epoch = 0,
          } = await deadline.runReadStep((options) => api.peekNext(queue, peek, options));
          if (!message) {
            shouldWait = true;
            poll.onProgress?.({ request });
            if (request === 'ended' || runtime.now() >= endsAt) return undefined;
            continue;
          }
          const { id: receiverId, position } = splitMessageId(message.id);
          if (receiverId !== (poll.endpointId ?? receiverId)) {
            const detail = `Its conversation was erased, and the handle ${quoteText(endpoint.conversation)} now names another.`;
            throw new ParleyError('unknown_conversation', detail);
          }
          if (!taken && position > (poll.throughPosition ?? Infinity)) return undefined;
          const takeRequest = { ...endpoint, replyTo, anyMessage, id: message.id, key: key ?? runtime.newId(), epoch };
          const decoded = await this.#decode(queue, takeRequest, message, deadline);
          const peeked = { queue, request: takeRequest, message: decoded };
          if (taken) return peeked;
          if (replyTo !== undefined && isFinalMessageType(message.type)) {
            this.#recordPassedPosition(position);
            return peeked;
          }
          take = peeked;
        }
        const { request, message } = take;
        const { id, outOfOrder } = await deadline.runWriteStep((options) => api.take(queue, request, options));
        [take, isInDoubt] = [undefined, false];
        // A different `id` means that another caller took the message first.
        if (id !== message.id) continue;
        if (outOfOrder && replyTo !== undefined) this.#recordPassedPosition(splitMessageId(id).position);
        return { queue, request, message };
      } catch (error) {
        isInDoubt ||= isProblem(error) && error.mayHaveApplied && take !== undefined;
        if (deadline.signal.aborted || !isTransient(error) || endsAt - runtime.now() < RETRY_DELAY_MS) {
          throw take && isInDoubt
            ? this.#keepInDoubt(take, key === undefined || poll.throughPosition !== undefined, error)
            : error;
        }
        poll.onProgress?.({ error });
        await runtime.sleep(RETRY_DELAY_MS, deadline.signal);
      }
    }
  }

  /** A message that cannot be decoded stays at the broker, with the failure counted. */
  async #decode(queue: string, request: TakeRequest, message: Message, deadline: Deadline): Promise<Received> {
    try {
      return await deadline.runReadStep(() => decodeMessage(message, this.#contract));
    } catch (error) {
      const failure = { ...request, error: formatError(error) };
      // The decoding error is the one that the caller can act on.
      await deadline.runWriteStep((options) => this.#channel.api.take(queue, failure, options)).catch(() => {});
      throw error;
    }
  }

  #keepInDoubt(take: Take, isResolvedLater: boolean, error: unknown): unknown {
    if (isResolvedLater) this.#takesInDoubt.push(take);
    if (!isProblem(error) || take.request.replyTo !== undefined) return error;
    const message =
      `Message ${take.message.id} may have been taken (${error.message}) ` +
      `Call receive again ${isResolvedLater ? 'on this object, or anywhere ' : ''}with the idempotencyKey ${quoteText(take.request.key)}.`;
    return error.with({ message, mayHaveApplied: true });
  }

  async #repeatTakesInDoubt(deadline: Deadline): Promise<void> {
    for (let take = this.#takesInDoubt[0]; take; take = this.#takesInDoubt[0]) {
      const { queue, request, message } = take;
      const { id, takenByOther } = await deadline.runWriteStep((options) =>
        this.#channel.api.take(queue, request, options),
      );
      // A concurrent call may have resolved it.
      if (this.#takesInDoubt[0] !== take) continue;
      this.#takesInDoubt.shift();
      if (id === message.id && !takenByOther) this.#addUndelivered(take);
    }
  }

  #addUndelivered(take: Take): void {
    if (this.#undelivered.some(({ message }) => message.id === take.message.id)) return;
    const getPosition = ({ message }: Take): number => splitMessageId(message.id).position;
    this.#undelivered = [...this.#undelivered, take].sort((a, b) => getPosition(a) - getPosition(b));
  }

  #recordPassedPosition(position: number): void {
    this.#passedPosition = Math.max(position, this.#passedPosition);
  }

  /** A reservation that this fails to remove expires by itself. */
  async #unreserve({ queue, ...endpoint }: ConversationAddress, replyTo: number): Promise<void> {
    using deadline = new Deadline(this.#channel.runtime, UNRESERVE_WAIT_MS);
    await deadline.runWriteStep(() => this.#channel.api.unreserve(queue, { ...endpoint, replyTo })).catch(() => {});
  }
}
