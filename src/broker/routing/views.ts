import pMap from 'p-map';
import type { Peer } from '../../catalog/catalog.ts';
import { findEndpoint } from '../../core/conversations/endpoint.ts';
import { refs } from '../../core/records/keys.ts';
import { toIsoTime } from '../../core/timing.ts';
import { Snapshot, UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { PeerList, PeerView } from '../../protocol/peer-api.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { queryReadyIndex } from '../delivery/ready-index.ts';
import { SegmentReader } from '../delivery/segment-reader.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { createTransactionEnvironment } from '../transaction/execute.ts';

const MAX_COUNTED_GROUPS = 500;

export async function listPeers(runtime: BrokerRuntime): Promise<PeerList> {
  const { peers } = (await runtime.catalog.refresh()).catalog;
  return { peers: await pMap(peers.values(), (peer) => getPeerView(runtime, peer), { concurrency: 8 }) };
}

export async function getPeerView(
  runtime: BrokerRuntime,
  { name, url, collect, drain, retiredIn }: Peer,
): Promise<PeerView> {
  const queue = toTransmissionQueueName(name);
  const { backoff, lastContactAt } = await runTransaction(runtime, (unitOfWork) => {
    unitOfWork.requireLoaded([refs.monitor(queue), refs.peer(name)]);
    return {
      backoff: unitOfWork.get(refs.monitor(queue))?.backoff,
      lastContactAt: unitOfWork.get(refs.peer(name))?.lastContactAt,
    };
  });
  return {
    name,
    ...(url !== undefined && { url }),
    collect,
    drain,
    retired: retiredIn !== undefined,
    queue,
    backlog: await getPeerBacklog(runtime, queue),
    ...(lastContactAt !== undefined && { lastContactAt: toIsoTime(lastContactAt) }),
    ...(backoff && {
      failure: {
        error: backoff.error,
        since: toIsoTime(backoff.since ?? backoff.retryAt),
        attempts: backoff.count,
        retryAt: toIsoTime(backoff.retryAt),
      },
    }),
  };
}

async function getPeerBacklog(runtime: BrokerRuntime, queue: string): Promise<PeerView['backlog']> {
  const { waiting } = await queryReadyIndex(runtime, queue, MAX_COUNTED_GROUPS + 1);
  const counted = waiting.slice(0, MAX_COUNTED_GROUPS);
  const backlogs = (
    await pMap(counted, ({ group }) => getGroupBacklog(runtime, queue, group), { concurrency: 32 })
  ).flat();
  return {
    conversations: backlogs.length,
    messages: backlogs.reduce((sum, { messages }) => sum + messages, 0),
    more: waiting.length > MAX_COUNTED_GROUPS,
    ...(backlogs.length > 0 && { oldestAt: toIsoTime(Math.min(...backlogs.map(({ createdAt }) => createdAt))) }),
  };
}

/**
 * Computed from the conversation's first segment and two counters, so the cost does not depend on the backlog's size.
 */
async function getGroupBacklog(
  runtime: BrokerRuntime,
  queue: string,
  group: string,
): Promise<{ messages: number; createdAt: number }[]> {
  const snapshot = new Snapshot();
  const reader = new SegmentReader(
    runtime,
    { queue, group },
    snapshot,
    new UnitOfWork(snapshot, await createTransactionEnvironment(runtime)),
  );
  await reader.open(0);
  const segment = (await reader.seek('0', 0))?.segment;
  if (!segment) return [];
  return runTransaction(runtime, (unitOfWork) => {
    const proxy = findEndpoint(unitOfWork, segment);
    const localEndpoint = proxy && findEndpoint(unitOfWork, proxy.opposite);
    return localEndpoint && localEndpoint.lastAppendedPosition > proxy.cursor
      ? [{ messages: localEndpoint.lastSentSequence - proxy.lastReadSequence, createdAt: segment.createdAt }]
      : [];
  });
}
