import { getMessageStatus } from '../../core/conversations/views.ts';
import { CALL_BYTES } from '../../core/routing/batch-size.ts';
import { findSenderProxy } from '../../core/routing/proxy.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import { safeNameSchema } from '../../protocol/fields.ts';
import {
  type CollectRequest,
  collectRequestSchema,
  type PeerApi,
  postRequestSchema,
  statusRequestSchema,
} from '../../protocol/peer-api.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import { parseInput } from '../../protocol/validate.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { acceptTransferBatches } from './inbound.ts';
import {
  applyAcks,
  buildOutboundBatches,
  listWaitingGroups,
  type OutboundBatch,
  toPostFields,
  waitForReadyGroup,
} from './outbound.ts';
import { createPeerCallHeader, getPeer, processPeerHeader } from './peer-calls.ts';

const MIN_POLL_INTERVAL_MS = 25;
const MAX_POLL_INTERVAL_MS = 1000;

/** The API that peers call. IAM has authenticated `broker`, and every lookup is scoped to it. */
export function createPeerApi(runtime: BrokerRuntime): PeerApi {
  async function validateCaller(broker: string, to?: string): Promise<void> {
    if (to !== undefined && runtime.config.name !== undefined && to !== runtime.config.name) {
      const detail = `This broker is named ${quoteText(runtime.config.name)}, not ${quoteText(to)}. Check the peer's name and URL.`;
      throw new ParleyError('unknown_peer', detail);
    }
    await getPeer(runtime, parseInput(safeNameSchema, broker, 'broker name'));
  }

  return {
    async post(broker, input) {
      const request = parseInput(postRequestSchema, input, 'post');
      await validateCaller(broker, request.to);
      const header = await createPeerCallHeader(runtime);
      // A delayed duplicate of a post from before a restore could begin again a conversation that its sender has
      // closed.
      const parcels = request.knows === header.epoch ? request.parcels : [];
      return { ...header, acks: await acceptTransferBatches(runtime, broker, { ...request, parcels }) };
    },

    async collect(broker, input, options) {
      const request = parseInput(collectRequestSchema, input, 'request');
      await validateCaller(broker, request.to);
      const [header] = await Promise.all([createPeerCallHeader(runtime), processPeerHeader(runtime, broker, request)]);
      await applyAcks(runtime, broker, request);
      const batches = await waitForOutboundBatches(runtime, broker, request, options?.signal);
      return { ...header, ...toPostFields(runtime, batches) };
    },

    async status(broker, input) {
      const request = parseInput(statusRequestSchema, input, 'request');
      await validateCaller(broker);
      return runTransaction(
        runtime,
        (unitOfWork) => {
          const proxy = findSenderProxy(unitOfWork, broker, request);
          if (!proxy || proxy.remote.rejectedAtBegin)
            throw new ParleyError(
              'unknown_conversation',
              `Conversation ${request.id} from ${request.from} to ${request.to} was not found for peer ${broker}.`,
            );
          return getMessageStatus(unitOfWork, proxy, request.sequence);
        },
        { bypassCache: true },
      );
    },
  };
}

async function waitForOutboundBatches(
  runtime: BrokerRuntime,
  peer: string,
  { wait, bytes = Infinity }: CollectRequest,
  signal?: AbortSignal,
): Promise<OutboundBatch[]> {
  const maxBytes = Math.min(bytes, CALL_BYTES.max);
  const queue = toTransmissionQueueName(peer);
  const startedAt = runtime.ports.now();
  let candidateGroup: string | undefined;
  for (
    let sleptMs = 0, pollMs = MIN_POLL_INTERVAL_MS;
    !signal?.aborted;
    pollMs = Math.min(2 * pollMs, MAX_POLL_INTERVAL_MS)
  ) {
    const notificationCount = runtime.waiters.getNotificationCount(queue);
    if (!(await runtime.catalog.getSettings(queue)).paused) {
      const groups = candidateGroup === undefined ? await listWaitingGroups(runtime, peer) : [candidateGroup];
      const batches = await buildOutboundBatches(runtime, peer, groups, maxBytes);
      if (batches.length > 0) return batches;
    }
    const remainingMs = wait * 1000 - Math.max(runtime.ports.now() - startedAt, sleptMs);
    if (remainingMs <= 0) break;
    const delayMs = Math.min(
      remainingMs,
      runtime.waiters.getNotificationCount(queue) === notificationCount ? pollMs : 1,
    );
    candidateGroup = await waitForReadyGroup(runtime, peer, delayMs, signal);
    if (candidateGroup === undefined) sleptMs += delayMs;
  }
  return [];
}
