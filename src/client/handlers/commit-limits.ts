import type { UserWrite } from '../../protocol/broker-api.ts';
import { createLimitError, ParleyError } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import type { Action } from '../../protocol/requests.ts';
import type { Message } from '../../protocol/responses.ts';
import { findExceededLimit, measureActions } from '../../protocol/transaction-size.ts';

/** What handling one message adds to its batch's commit. */
export interface MessageEffects {
  actions: Action[];
  writes: UserWrite[];
  unhandled: boolean;
}

/** Reserved in the request for the state, the lock token and an error. */
const RESERVED_BYTES = limits.stateBytes + 16 * 1024;

/** Tracks the size of a commit, so that a batch stops before the message that would exceed a limit. */
export class CommitSizeTracker {
  readonly #conversations = new Set<string>();
  readonly #writtenItems = new Set<string>();
  readonly #size = { otherItems: 0, messages: 0, moves: 0, bodyBytes: 0 };
  #bytes = RESERVED_BYTES;

  /** Adds the effects of `message`. Returns an error if the commit now exceeds a limit. */
  add(message: Message, { actions, writes, unhandled }: MessageEffects): ParleyError | undefined {
    this.#conversations.add(getEndpointKey(message.service, message.conversation));
    for (const action of actions) {
      const { begin, send, end, timer, move } = action;
      this.#conversations.add(getEndpointKey(message.service, (begin ?? send ?? end ?? timer ?? move)?.conversation));
      this.#bytes += measureEnvelope(action) + message.service.length;
    }
    const { messages, moves, bodyBytes } = measureActions(actions);
    this.#size.messages += messages;
    this.#size.moves += moves;
    this.#size.bodyBytes += bodyBytes;
    this.#size.otherItems += writes.length + Number(unhandled);
    this.#bytes += bodyBytes;
    if (unhandled) this.#bytes += message.id.length + 3;
    for (const write of writes) {
      this.#bytes += Buffer.byteLength(JSON.stringify(write));
      const itemId = getWrittenItemId(write);
      if (itemId === undefined) continue;
      if (this.#writtenItems.has(itemId)) {
        return new ParleyError('write_refused', 'DynamoDB allows one write to an item in a transaction. Combine them.');
      }
      this.#writtenItems.add(itemId);
    }
    const exceeded = findExceededLimit({ ...this.#size, conversations: this.#conversations.size });
    if (exceeded || this.#bytes <= limits.commitBytes) return exceeded;
    return createLimitError(
      'commitBytes',
      `The commit needs about ${this.#bytes} bytes`,
      'Send less from one handler.',
    );
  }
}

export function getEndpointKey(service: string, conversation: string | undefined): string {
  return `${service}/${conversation}`;
}

/** The bytes of an action on the wire, without its bodies. */
function measureEnvelope(action: Action): number {
  const text = JSON.stringify(action, (key, value: unknown) => (key === 'body' ? 0 : value));
  return Buffer.byteLength(text) + '"service":"",,'.length;
}

/** Undefined for a `Put`, which does not say which of its attributes are the key. */
function getWrittenItemId({ Update, Delete, ConditionCheck }: UserWrite): string | undefined {
  const write = Update ?? Delete ?? ConditionCheck;
  const key = Object.entries(write?.Key ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  return write && JSON.stringify([write.TableName, key]);
}
