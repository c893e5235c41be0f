import type { Call, Delivery } from '../history.ts';
import {
  getEarliestDueTime,
  isHandledOrDeadLettered,
  listSystemMessages,
  mayHaveEnded,
  mayHaveExpired,
} from './endpoints.ts';
import { describeMessage, type IndexedHistory, type ModelEndpoint } from './indexed-history.ts';
import { isApplied, mayHaveApplied } from './outcomes.ts';
import { assertInvariant } from './violation.ts';

/**
 * A write to a register. A group's state, an endpoint's group and a timer are each a value that later writes replace.
 */
interface Write<T> {
  call: Call;
  value: T;
}

const INITIAL_WRITE = { startedAt: -Infinity, endedAt: -Infinity, outcome: 'applied' } as Call;

type Read = Pick<Delivery, 'startedAt' | 'endedAt'> & Partial<Delivery>;

/** Commits under one group's locks are ordered by those locks, whatever the timing of their responses. */
function happensBefore({ endedAt, delivery }: Call, read: Read): boolean {
  if (endedAt < read.startedAt) return true;
  const isSameGroup = delivery !== undefined && delivery.queue === read.queue && delivery.group === read.group;
  return (
    isSameGroup && delivery.endedAt < read.startedAt && !!read.calls?.some((call) => call.count && isApplied(call))
  );
}

/** The writes that `read` may see. In `writes`, those of one call must be in their order within it. */
function listVisibleWrites<T>(writes: Write<T>[], read: Read): Write<T>[] {
  const happensAfter = (later: Call, call: Call) =>
    call.endedAt < later.startedAt || (later.delivery && happensBefore(call, later.delivery));
  return writes.filter(({ call }, index) => {
    const isOverwritten = writes.some(({ call: other }, otherIndex) =>
      other === call ? otherIndex > index : isApplied(other) && happensBefore(other, read) && happensAfter(other, call),
    );
    return mayHaveApplied(call) && call.startedAt < read.endedAt && !isOverwritten;
  });
}

export function checkStates(indexed: IndexedHistory): void {
  const { history, audit } = indexed;
  const finalReads = audit.states.map((read) => ({
    ...read,
    queue: read.service,
    messages: [],
    startedAt: Number.MAX_VALUE,
    endedAt: Infinity,
  }));
  for (const read of [...history.deliveries, ...finalReads]) {
    const writes = history.calls
      .filter((call) => call.state && call.service === read.queue && (call.delivery ?? call).group === read.group)
      .map((call) => ({ call, value: call.state }));
    // A private group's state is deleted with its last conversation.
    const mayHaveLeftGroup = (endpoint: ModelEndpoint) =>
      mayHaveEnded(indexed, endpoint, read.endedAt) || endpoint.actions.some(({ move }) => move);
    const mayBeDeleted = read.group.startsWith('_') && read.messages.map(indexed.getEndpoint).every(mayHaveLeftGroup);
    const allowedStates = listVisibleWrites([{ call: INITIAL_WRITE, value: 'null' }, ...writes], read).map(
      ({ value }) => value,
    );
    const isCurrent = allowedStates.includes(read.state) || (mayBeDeleted && read.state === 'null');
    assertInvariant(
      isCurrent,
      'atomicity',
      `${read.queue} ${read.group} had the state ${read.state}, not one of ${allowedStates}`,
    );
  }

  const replacedStates = history.calls
    .filter((call) => call.state && isApplied(call))
    .map(({ delivery }) => delivery?.state ?? 'null');
  const replacedTwice = replacedStates.find(
    (state, index) => state !== 'null' && replacedStates.indexOf(state) !== index,
  );
  assertInvariant(!replacedTwice, 'mutual exclusion', `two commits both replaced the state ${replacedTwice}`);
}

export function checkGroups(indexed: IndexedHistory): void {
  for (const endpoint of indexed.endpoints.values()) {
    const { beginCall, beginRequest } = endpoint;
    const initialGroup =
      endpoint.role === 'target' ? beginRequest.targetGroup : (beginRequest.group ?? beginCall.delivery?.group);
    const moves = endpoint.actions.flatMap(({ call, move }) => (move ? [{ call, value: move.group }] : []));
    const writes = [{ call: INITIAL_WRITE, value: initialGroup }, ...moves];
    for (const observed of endpoint.observedMessages.values()) {
      for (const delivery of observed.deliveries) {
        const { queue, group } = delivery;
        const isExpectedGroup = listVisibleWrites(writes, delivery).some(({ value }) =>
          value ? value === group : group.startsWith('_'),
        );
        assertInvariant(
          isExpectedGroup && queue === endpoint.service,
          'groups',
          `${describeMessage(observed)} was delivered in ${queue} ${group}`,
        );
      }
    }
  }
}

export function checkTimers(indexed: IndexedHistory): void {
  for (const endpoint of indexed.endpoints.values()) {
    const timerMessages = listSystemMessages(endpoint, 'parley.Timer');
    const timerWrites = endpoint.actions.flatMap(({ call, timer }) =>
      timer ? [{ call, value: timer.after, name: timer.name ?? null }] : [],
    );
    for (const name of new Set([
      ...timerMessages.map(({ body }) => body.name),
      ...timerWrites.map((write) => write.name),
    ])) {
      const writes = timerWrites.filter((write) => write.name === name);
      const fired = timerMessages.filter(({ body }) => body.name === name);
      const listCauses = (read: Read) =>
        listVisibleWrites(writes, read).filter(
          ({ call, value }) => value && getEarliestDueTime(indexed, call, value) <= read.endedAt,
        );

      for (const timerMessage of fired) {
        for (const delivery of timerMessage.deliveries) {
          assertInvariant(
            listCauses(delivery).length > 0,
            'timers',
            `${describeMessage(timerMessage)} was delivered early, or after it was replaced`,
          );
          assertInvariant(
            delivery.messages[0].id === timerMessage.message.id,
            'timers',
            `${describeMessage(timerMessage)} was not first in its batch`,
          );
        }
      }
      const armingWrites = writes.filter(({ call, value }) => value && mayHaveApplied(call));
      const consumed = fired.filter(({ commits }) => commits.some(isApplied));
      assertInvariant(
        consumed.length <= armingWrites.length,
        'timers',
        `timer ${name} of ${endpoint.key} fired more often than it was set`,
      );

      const finalWrites = listVisibleWrites(writes, { startedAt: Number.MAX_VALUE, endedAt: Infinity });
      const mayBeClosed =
        mayHaveEnded(indexed, endpoint, indexed.history.drainedAt) || mayHaveExpired(indexed, endpoint, Infinity);
      if (mayBeClosed || !finalWrites.some(({ call }) => isApplied(call)) || finalWrites.some(({ value }) => !value))
        continue;
      const earliestDueAt = Math.min(...finalWrites.map(({ call, value }) => getEarliestDueTime(indexed, call, value)));
      const hasFired = fired.some(
        (timerMessage) =>
          isHandledOrDeadLettered(timerMessage) &&
          (timerMessage.deadLetter || timerMessage.deliveries.some(({ endedAt }) => endedAt >= earliestDueAt)),
      );
      assertInvariant(hasFired, 'timers', `timer ${name} of ${endpoint.key} never fired`);
    }
  }
}
