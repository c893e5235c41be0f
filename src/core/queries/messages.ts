import type { DeadLetterView, MessageView } from '../../protocol/admin-api.ts';
import { isQuarantined } from '../conversations/endpoint.ts';
import { getGroupRecord } from '../groups/group-record.ts';
import { findDeliveredRange, getDisposition, toMessage } from '../messages/message-log.ts';
import { isPositionTaken } from '../messages/taken-ranges.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import type { DeadLetter, Entry } from '../records/message-types.ts';
import { toIsoTime } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';

/** A single larger message gets a page of its own. */
const MAX_PAGE_BYTES = 1024 * 1024;

/** Collects one page of a response, up to `limit` messages and `MAX_PAGE_BYTES`. */
export class ResultPageBuilder<View extends { body: string }> {
  readonly messages: View[] = [];
  readonly #limit: number;
  #bytes = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Adds all of `views` or none, and returns whether it did. An empty page accepts any number. */
  add(...views: View[]): boolean {
    const bytes = views.reduce((sum, { body }) => sum + Buffer.byteLength(body), this.#bytes);
    const { length } = this.messages;
    if (length > 0 && (length + views.length > this.#limit || bytes > MAX_PAGE_BYTES)) return false;
    this.messages.push(...views);
    this.#bytes = bytes;
    return true;
  }
}

export function toDeadLetterView(unitOfWork: UnitOfWork, deadLetter: DeadLetter): DeadLetterView {
  const message = toMessage(
    deadLetter,
    deadLetter.from,
    deadLetter.contract,
    unitOfWork.getContent(deadLetter),
    deadLetter.position,
  );
  return { ...message, reason: deadLetter.reason, setAsideAt: toIsoTime(deadLetter.createdAt) };
}

export function toDeadLetterMessageView(unitOfWork: UnitOfWork, deadLetter: DeadLetter): MessageView {
  return {
    ...toDeadLetterView(unitOfWork, deadLetter),
    status: 'set_aside',
    ...(deadLetter.cleared && { cleared: deadLetter.cleared.action }),
  };
}

/** Undefined for an entry that will be dropped. The caller must check whether the entry was dead-lettered. */
export function toEntryView(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  entry: Entry,
  position: number,
): MessageView | undefined {
  if (entry.tombstone) return undefined;
  const message = toMessage(endpoint, endpoint.opposite.service, endpoint.contract, entry, position);
  if (position <= endpoint.cursor || isPositionTaken(endpoint, position)) return { ...message, status: 'processed' };
  if (getDisposition(endpoint, entry, position, unitOfWork.now) === 'drop') return undefined;
  const { lock } = getGroupRecord(unitOfWork, endpoint);
  const isLocked = position <= (findDeliveredRange(lock, endpoint)?.to ?? 0);
  const isQuarantinedEntry = position === endpoint.cursor + 1 && isQuarantined(endpoint);
  const status =
    lock && isLocked && lock.until > unitOfWork.now ? 'processing' : isQuarantinedEntry ? 'quarantined' : 'queued';
  return { ...message, status, group: endpoint.group };
}
