import type { Endpoint } from '../records/endpoint-types.ts';
import type { Entry } from '../records/message-types.ts';
import type { DeliverableRange } from './lock.ts';

/** Below the limit of a transaction, which leaves room for conversations that the handler begins. */
const MAX_BATCH_CONVERSATIONS = 28;
/** A single larger message is delivered alone. A Lambda event and its response are each limited to 6 MB. */
const MAX_BATCH_BYTES = 2 * 1024 * 1024;

/** Collects the entries of one batch. The first entry that it rejects closes it, which preserves their order. */
export class BatchBuilder {
  readonly ranges: DeliverableRange[] = [];
  readonly #maxMessages: number;
  #messageCount = 0;
  #bytes = 0;
  #closed = false;
  #lastRecordId: string | undefined;

  constructor(maxMessages: number) {
    this.#maxMessages = maxMessages;
  }

  get remainingCapacity(): number {
    return this.#closed ? 0 : this.#maxMessages - this.#messageCount;
  }

  /** Adds the endpoint's next entry, or returns false. `recordId` is undefined if the entry's segment is inline. */
  tryAdd(endpoint: Endpoint, entry: Entry, recordId: string | undefined): boolean {
    let range = this.ranges.at(-1);
    const startsRange = range?.endpoint !== endpoint;
    const bytes = Buffer.byteLength(entry.body);
    const mustBeAlone = (endpoint.deliverSinglyThrough ?? 0) > endpoint.cursor;
    // An earlier message's handler could cancel a timer, and `Batch.attempt` describes only the first message.
    const mustBeFirst = mustBeAlone || entry.timer !== undefined || (startsRange && endpoint.failure !== undefined);
    const overflows =
      this.#bytes + bytes > MAX_BATCH_BYTES || (startsRange && this.ranges.length === MAX_BATCH_CONVERSATIONS);
    if (this.remainingCapacity === 0 || (this.#messageCount > 0 && (mustBeFirst || overflows))) {
      this.#closed = true;
      return false;
    }
    if (!range || startsRange) {
      range = { endpoint, entries: [], segmentCount: 0 };
      this.ranges.push(range);
    }
    range.entries.push(entry);
    if (recordId !== undefined && recordId !== this.#lastRecordId) range.segmentCount++;
    this.#lastRecordId = recordId;
    this.#messageCount++;
    this.#bytes += bytes;
    this.#closed = mustBeAlone;
    return true;
  }
}
