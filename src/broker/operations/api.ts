import * as z from 'zod';
import { getEndpointByHandle } from '../../core/conversations/endpoint.ts';
import { getMessageStatus, toConversationView } from '../../core/conversations/views.ts';
import { rollBackBatch } from '../../core/groups/commit.ts';
import { getGroupRecord, getGroupState, setGroupState } from '../../core/groups/group-record.ts';
import { parseLockToken, renewLock, revokeLockIfExpired } from '../../core/groups/lock.ts';
import { assertGroupExists } from '../../core/groups/membership.ts';
import type { Endpoint, GroupName } from '../../core/records/endpoint-types.ts';
import { isRouted } from '../../core/routing/names.ts';
import { timing, toIsoTime } from '../../core/timing.ts';
import { getService } from '../../core/transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { BrokerApi } from '../../protocol/broker-api.ts';
import { toMs } from '../../protocol/duration.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import { handleSchema, labelSchema, safeNameSchema } from '../../protocol/fields.ts';
import * as requests from '../../protocol/requests.ts';
import type { MessageStatus } from '../../protocol/responses.ts';
import { parseTraceparent } from '../../protocol/traceparent.ts';
import { parseInput } from '../../protocol/validate.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { getRoutedStatus } from '../routing/status.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { validateActionSize, validateState } from './arguments.ts';
import { executeCommit } from './commit.ts';
import { receiveBatch } from './receive.ts';
import { peekNextMessage, takeMessage, unreserveReply } from './take.ts';
import { executeActions } from './transact.ts';

const sequenceSchema = z.int().min(1);

/** Validates `service` and `conversation`, and returns the endpoint that they identify. */
export function resolveEndpoint(unitOfWork: UnitOfWork, service: string, conversation: string): Endpoint {
  getService(unitOfWork.environment.catalog, parseInput(safeNameSchema, service, 'service name'));
  return getEndpointByHandle(unitOfWork, service, parseInput(handleSchema, conversation, 'conversation handle'));
}

/** Validates each call's arguments, and passes them to its operation. */
export function createBrokerApi(runtime: BrokerRuntime): BrokerApi {
  const resolveQueue = async (queue: string): Promise<string> =>
    (await runtime.catalog.getSettings(parseInput(safeNameSchema, queue, 'queue name'))).queue;
  const resolveGroupName = async (queue: string, group: string): Promise<GroupName> => ({
    queue: await resolveQueue(queue),
    group: parseInput(labelSchema, group, 'group'),
  });

  return {
    async transact(service, request, { idempotencyKey, traceparent, writes, signal } = {}) {
      parseInput(safeNameSchema, service, 'service name');
      const { actions } = parseInput(requests.transactionRequestSchema, request, 'request');
      validateActionSize(actions);
      if (idempotencyKey !== undefined) parseInput(labelSchema, idempotencyKey, 'idempotency key');
      return executeActions(runtime, service, actions, {
        idempotencyKey,
        writes,
        signal,
        traceparent: parseTraceparent(traceparent),
      });
    },

    conversation: (service, conversation) =>
      runTransaction(
        runtime,
        (unitOfWork) => toConversationView(resolveEndpoint(unitOfWork, service, conversation), unitOfWork.now),
        { bypassCache: true },
      ),

    async status(service, conversation, sequence) {
      parseInput(sequenceSchema, sequence, 'sequence');
      const getLocalStatusOrSender = (unitOfWork: UnitOfWork): MessageStatus | Endpoint => {
        const sender = resolveEndpoint(unitOfWork, service, conversation);
        return isRouted(sender) ? sender : getMessageStatus(unitOfWork, sender, sequence);
      };
      const result = await runTransaction(runtime, getLocalStatusOrSender, { bypassCache: true });
      return 'status' in result ? result : getRoutedStatus(runtime, result, sequence);
    },

    async receive(queue, request, options) {
      const parsed = parseInput(requests.receiveRequestSchema, request, 'request');
      return receiveBatch(runtime, await resolveQueue(queue), parsed, options?.signal);
    },

    async commit(queue, request, { traceparent, writes, receipt } = {}) {
      const parsed = parseInput(requests.commitRequestSchema, request, 'commit');
      validateActionSize(parsed.actions);
      validateState(parsed.state);
      const options = { writes, receipt, traceparent: parseTraceparent(traceparent) };
      return executeCommit(runtime, await resolveQueue(queue), parsed, options);
    },

    async rollback(queue, request) {
      const { lock, ...outcome } = parseInput(requests.rollbackRequestSchema, request, 'rollback');
      const lockRef = parseLockToken(await resolveQueue(queue), lock);
      await runTransaction(runtime, (unitOfWork) => rollBackBatch(unitOfWork, lockRef, outcome), {
        exactlyOnce: true,
        snapshot: runtime.caches.deliveries.take(lock),
      });
    },

    async renew(queue, request) {
      const { lock, lockFor } = parseInput(requests.renewRequestSchema, request, 'request');
      const lockRef = parseLockToken(await resolveQueue(queue), lock);
      // The renewal changes the group record, which makes the receive's cached snapshot stale.
      runtime.caches.deliveries.take(lock);
      const lockMs = lockFor === undefined ? timing.defaultLockMs : toMs(lockFor);
      return {
        lockedUntil: toIsoTime(await runTransaction(runtime, (unitOfWork) => renewLock(unitOfWork, lockRef, lockMs))),
      };
    },

    async getState(queue, group) {
      const name = await resolveGroupName(queue, group);
      return {
        state: await runTransaction(
          runtime,
          (unitOfWork) => getGroupState(unitOfWork, name, getGroupRecord(unitOfWork, name)),
          { bypassCache: true },
        ),
      };
    },

    async putState(queue, group, request, { signal } = {}) {
      const { state } = parseInput(requests.stateRequestSchema, request, 'request');
      validateState(state);
      const name = await resolveGroupName(queue, group);
      await runTransaction(runtime, (unitOfWork) => replaceGroupState(unitOfWork, name, state), {
        exactlyOnce: true,
        signal,
      });
      return { state };
    },

    async peekNext(queue, request, { signal } = {}) {
      const parsed = parseInput(requests.peekNextRequestSchema, request, 'request');
      return peekNextMessage(runtime, await resolveQueue(queue), parsed, signal);
    },

    async take(queue, request, { signal } = {}) {
      const parsed = parseInput(requests.takeRequestSchema, request, 'request');
      return takeMessage(runtime, await resolveQueue(queue), parsed, signal);
    },

    async unreserve(queue, request) {
      const parsed = parseInput(requests.unreserveRequestSchema, request, 'request');
      await unreserveReply(runtime, await resolveQueue(queue), parsed);
    },
  };
}

function replaceGroupState(unitOfWork: UnitOfWork, name: GroupName, state: string): void {
  if (state.trim() !== 'null') assertGroupExists(unitOfWork, name);
  revokeLockIfExpired(unitOfWork, name);
  const groupRecord = getGroupRecord(unitOfWork, name);
  if (groupRecord.lock) {
    const detail = `A reader holds group ${quoteText(name.group)} until ${toIsoTime(groupRecord.lock.until)}. Try again once it commits.`;
    throw new ParleyError('group_locked', detail);
  }
  setGroupState(unitOfWork, name, groupRecord, state);
}
