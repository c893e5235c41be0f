import type { CommitOptions } from '../../protocol/broker-api.ts';
import { toMs } from '../../protocol/duration.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { Action, Decision, RollbackRequest } from '../../protocol/requests.ts';
import type { ActionResult } from '../../protocol/responses.ts';
import { applyActions, collectEndpointRefs, getActingService } from '../conversations/actions.ts';
import { toEndpointAddress } from '../conversations/endpoint.ts';
import { getAwaitedSequence, trackRead } from '../conversations/replies.ts';
import {
  advanceCursor,
  deadLetterEntry,
  dropIfConsumed,
  formatMessageId,
  getSegmentKeyRange,
  type LocatedSegment,
  listSegments,
} from '../messages/message-log.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import type { DeliveredRange, GroupRecord, Lock } from '../records/group-types.ts';
import { refs } from '../records/keys.ts';
import type { Entry } from '../records/message-types.ts';
import { getContract, getService, isOnQueue } from '../transaction/catalog-lookup.ts';
import { StaleReadError, type UnitOfWork } from '../transaction/unit-of-work.ts';
import { blockEndpoint, recordFailure } from './failure.ts';
import { adjustMemberCount, setGroupState } from './group-record.ts';
import {
  createLockLostError,
  getLockedGroupRecord,
  type LockRef,
  listLockedEndpoints,
  releaseCrashedLock,
  releaseLock,
} from './lock.ts';
import { isPrivateGroup } from './private-names.ts';

interface DeliveredEntries {
  endpoint: Endpoint;
  range: DeliveredRange;
  entries: Entry[];
  segments: LocatedSegment[];
}

/** The lock is still held, but the fencing token or cursor of one of its endpoints has changed since delivery. */
export class FencingTokenError extends ParleyError {
  constructor() {
    super(
      'lock_lost',
      createLockLostError(
        'A conversation in the batch was ended, moved or skipped meanwhile, or an earlier commit had taken its messages.',
      ).message,
    );
  }
}

export function commitBatch(
  unitOfWork: UnitOfWork,
  lockRef: LockRef,
  decision: Decision,
  { traceparent, writes }: CommitOptions = {},
): ActionResult[] {
  const groupRecord = getLockedGroupRecord(unitOfWork, lockRef);
  const { lock } = groupRecord;
  const { actions = [] } = decision;
  const service = lock.ranges[0]?.service ?? '';
  const count = getCommitCount(decision, lock);
  validateActingServices(unitOfWork, lockRef.queue, lock, actions);
  const otherItemCount = (decision.unhandled?.length ?? 0) + (writes?.length ?? 0);
  const endpointRefs = collectEndpointRefs(actions, service, otherItemCount, listCommittedRanges(lock, count));
  unitOfWork.requireLoaded([...lock.ranges.map(refs.endpoint), ...endpointRefs]);
  const locked = listLockedEndpoints(unitOfWork, lock);
  if (locked.length < lock.ranges.length) throw new FencingTokenError();

  const delivered = readDeliveredEntries(unitOfWork, locked);
  const isEmptyGroup = isEmptyPrivateGroup(lockRef, groupRecord, delivered);
  const types = consumeEntries(unitOfWork, delivered, count, decision.unhandled ?? []);
  if (types.size > 0) unitOfWork.postCommit.successes.push({ queue: lockRef.queue, types, lockedAt: lock.acquiredAt });
  const unfinished = delivered.filter(({ endpoint, range }) => endpoint.cursor < range.to);

  if (isEmptyGroup) groupRecord.memberCount = 0;
  if (decision.state !== undefined) setGroupState(unitOfWork, lockRef, groupRecord, decision.state);
  const results = applyActions(
    unitOfWork,
    { service, locked: { queue: lockRef.queue, group: lockRef.group }, traceparent },
    actions,
  );
  if (isEmptyGroup) adjustMemberCount(unitOfWork, lockRef, 0);

  const [next] = unfinished;
  // If an action has ended the conversation, its remaining messages are dead-lettered instead.
  if (next && !(next.endpoint.ended && next.endpoint.fencingToken !== next.range.fencingToken))
    applyRetryOrFailure(unitOfWork, next, decision);
  const lastServed = delivered.findLast(({ endpoint, range }) => endpoint.cursor >= range.from);
  releaseLock(unitOfWork, lockRef, toEndpoints(unfinished), lastServed?.endpoint);
  return results;
}

export function rollBackBatch(unitOfWork: UnitOfWork, lockRef: LockRef, request: Omit<RollbackRequest, 'lock'>): void {
  const { lock } = getLockedGroupRecord(unitOfWork, lockRef);
  if (request.crashed && request.retryAfter === undefined) {
    releaseCrashedLock(
      unitOfWork,
      lockRef,
      lock,
      formatDecisionError(request.error ?? 'The reader crashed.'),
      unitOfWork.now,
    );
    return;
  }
  const locked = listLockedEndpoints(unitOfWork, lock);
  const affectsFirstMessage = request.error !== undefined || request.retryAfter !== undefined;
  const [first] =
    affectsFirstMessage && locked[0]?.range === lock.ranges[0]
      ? readDeliveredEntries(unitOfWork, locked.slice(0, 1))
      : [];
  if (first) applyRetryOrFailure(unitOfWork, first, request);
  releaseLock(unitOfWork, lockRef, toEndpoints(locked));
}

const toEndpoints = (list: { endpoint: Endpoint }[]): Endpoint[] => list.map(({ endpoint }) => endpoint);
const getRangeSize = (range: DeliveredRange): number => range.to - range.from + 1;

function getCommitCount({ count, error, retryAfter }: Decision, lock: Lock): number {
  const total = lock.ranges.reduce((sum, range) => sum + getRangeSize(range), 0);
  if (count !== undefined && count > total) {
    throw new ParleyError('invalid_request', `count is ${count}, but the batch has ${total} messages.`);
  }
  if ((count ?? total) === total && (error !== undefined || retryAfter !== undefined)) {
    const detail = '"error" and "retryAfter" are for the message after "count". Specify a count below the batch size.';
    throw new ParleyError('invalid_request', detail);
  }
  return count ?? total;
}

function listCommittedRanges(lock: Lock, count: number): DeliveredRange[] {
  let entryCount = 0;
  return lock.ranges.filter((range) => {
    entryCount += getRangeSize(range);
    return entryCount - getRangeSize(range) < count;
  });
}

function validateActingServices(unitOfWork: UnitOfWork, queue: string, lock: Lock, actions: Action[]): void {
  for (const actor of new Set(actions.map(getActingService))) {
    if (actor === undefined || lock.ranges.some((range) => range.service === actor)) continue;
    if (!isOnQueue(getService(unitOfWork.environment.catalog, actor), queue)) {
      throw new ParleyError('forbidden', `${actor} is not on queue ${queue}, so a commit there cannot act as it.`);
    }
  }
}

function readDeliveredEntries(
  unitOfWork: UnitOfWork,
  locked: { endpoint: Endpoint; range: DeliveredRange }[],
): DeliveredEntries[] {
  unitOfWork.requireLoaded(
    [],
    locked.map(({ endpoint, range }) => getSegmentKeyRange(endpoint, range.from, range.segmentCount)),
  );
  return locked.map(({ endpoint, range }) => {
    const segments = listSegments(unitOfWork, endpoint, range.from, range.segmentCount).filter(
      ({ segment }) => segment.first <= range.to,
    );
    const entries = segments.flatMap(({ segment }) =>
      unitOfWork.getContent(segment).slice(Math.max(range.from - segment.first, 0), range.to - segment.first + 1),
    );
    if (entries.length !== getRangeSize(range)) throw new StaleReadError();
    return { endpoint, range, entries, segments };
  });
}

/** Whether every conversation has left this private group. Only `parley.Undelivered` is then delivered in it. */
function isEmptyPrivateGroup({ group }: LockRef, groupRecord: GroupRecord, delivered: DeliveredEntries[]): boolean {
  if (!isPrivateGroup(group) || groupRecord.memberCount !== undefined) return false;
  return delivered.every(({ endpoint }) => endpoint.ended && !endpoint.groupsToLeave?.includes(group));
}

/** Returns the types of the entries that it consumed. */
function consumeEntries(
  unitOfWork: UnitOfWork,
  delivered: DeliveredEntries[],
  count: number,
  unhandledIds: string[],
): Set<string> {
  const types = new Set<string>();
  const unhandled = new Set(unhandledIds);
  let remainingCount = count;
  for (const { endpoint, entries, segments } of delivered) {
    const contract = getContract(unitOfWork.environment.catalog, endpoint.contract);
    for (const entry of entries.slice(0, remainingCount)) {
      remainingCount--;
      types.add(entry.type);
      advanceCursor(unitOfWork, endpoint, entry);
      const requestSequence = getAwaitedSequence(endpoint, entry);
      trackRead(unitOfWork, endpoint, contract, entry);
      if (unhandled.size > 0 && unhandled.delete(formatMessageId(endpoint, endpoint.cursor))) {
        deadLetterEntry(unitOfWork, endpoint, entry, endpoint.cursor, 'unhandled');
      } else if (requestSequence !== undefined) {
        const reply = {
          address: toEndpointAddress(endpoint),
          requestSequence,
          content: entry,
          position: endpoint.cursor,
        };
        unitOfWork.postCommit.committedReplies.push(reply);
      }
    }
    for (const segment of segments) dropIfConsumed(unitOfWork, endpoint, segment);
  }
  for (const id of unhandled) {
    throw new ParleyError(
      'invalid_request',
      `unhandled names ${quoteText(id)}, which is not among the messages committed.`,
    );
  }
  return types;
}

function applyRetryOrFailure(
  unitOfWork: UnitOfWork,
  { endpoint, range, entries }: DeliveredEntries,
  { error, retryAfter }: Decision,
): void {
  const entry = entries[endpoint.cursor + 1 - range.from] ?? { sequence: 0 };
  if (retryAfter !== undefined) blockEndpoint(unitOfWork, endpoint, unitOfWork.now + toMs(retryAfter));
  else if (error !== undefined) recordFailure(unitOfWork, endpoint, entry, formatDecisionError(error));
}

function formatDecisionError(error: NonNullable<Decision['error']>): string {
  if (typeof error === 'string') return error;
  return error.code === undefined ? error.description : `${error.code}: ${error.description}`;
}
