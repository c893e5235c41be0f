import type { Peer } from '../../catalog/catalog.ts';
import { CALL_BYTES, computeNextByteBudget } from '../../core/routing/batch-size.ts';
import { clearPeerFailure, recordPeerFailure } from '../../core/routing/peer-state.ts';
import { limits } from '../../protocol/limits.ts';
import { type Ack, collectResponseSchema } from '../../protocol/peer-api.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import { isEmbeddedHostUrl } from '../../util/loopback.ts';
import { getPollIntervalMs } from '../../util/polling.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { acceptTransferBatches } from './inbound.ts';
import { createPeerCallHeader, getPeerClient, parsePeerResponse, processPeerHeader } from './peer-calls.ts';
import { listProxyRefs } from './purge.ts';

const CATALOG_POLL_MS = 500;
/** The minimum time between two long polls, in case the peer ignores `wait`. */
const MIN_LONG_POLL_INTERVAL_MS = 100;

interface PollOptions {
  /** How long the first call may wait, in seconds. */
  wait: number;
  deadline?: number;
  signal?: AbortSignal;
  onBatches?(): void;
}

/** A retired peer is still polled while it has open conversations. */
export async function shouldPollPeer(runtime: BrokerRuntime, peer: Peer): Promise<boolean> {
  if (!peer.collect || peer.url === undefined) return false;
  return peer.retiredIn === undefined || (await listProxyRefs(runtime, peer.name, { limit: 1 })).length > 0;
}

/** Polls until the peer has no more messages. After a failure, it returns the time at which to retry. */
export async function pollPeer(runtime: BrokerRuntime, peer: Peer, options: PollOptions): Promise<number | undefined> {
  try {
    await pollUntilEmpty(runtime, peer, options);
    return undefined;
  } catch (error) {
    if (options.signal?.aborted) return undefined;
    return runTransaction(runtime, (unitOfWork) => recordPeerFailure(unitOfWork, peer.name, error));
  }
}

async function pollUntilEmpty(runtime: BrokerRuntime, peer: Peer, options: PollOptions): Promise<void> {
  const { wait, deadline = Infinity, signal } = options;
  const { api, localName } = getPeerClient(runtime, peer);
  let acks: Ack[] = [];
  let previousBatchIds: string | undefined;
  let bytes: number = CALL_BYTES.min;
  for (let callIndex = 0; !signal?.aborted && runtime.ports.now() < deadline; callIndex++) {
    const request = {
      ...(await createPeerCallHeader(runtime)),
      to: peer.name,
      acks,
      bytes,
      wait: callIndex === 0 ? wait : 0,
    };
    const response = parsePeerResponse(collectResponseSchema, await api.collect(localName, request, { signal }));
    bytes = computeNextByteBudget(bytes, response.parcels, runtime.ports.now() - request.sentAt);
    const batchIds = response.parcels.map(({ id, role, first }) => `${id} ${role} ${first}`).join();
    if (batchIds === previousBatchIds)
      throw new Error(`Peer ${peer.name} returned the same messages again, and ignored their acknowledgements.`);
    previousBatchIds = batchIds;
    if (response.parcels.length === 0) await processPeerHeader(runtime, peer.name, response);
    else acks = await acceptTransferBatches(runtime, peer.name, response);
    // The peer is reachable again, so outbound messages need not wait for the end of their backoff.
    if (callIndex === 0 && (await runTransaction(runtime, (unitOfWork) => clearPeerFailure(unitOfWork, peer.name)))) {
      await runtime.ports.scheduleEvent(runtime.ports.now(), { queue: toTransmissionQueueName(peer.name) });
    }
    if (response.parcels.length === 0) return;
    options.onBatches?.();
  }
}

/**
 * For a long-lived host: polls each peer that has `collect`, until `signal` aborts. A long poll would hold one of a
 * deployed peer's Lambda executions, so only an embedded host gets one.
 */
export async function pollPeersContinuously(runtime: BrokerRuntime, signal: AbortSignal): Promise<void> {
  const loops = new Map<string, Promise<unknown>>();
  async function runPollLoop(name: string): Promise<void> {
    let idleMs = 0;
    const onBatches = (): void => {
      idleMs = 0;
    };
    for (let wait = 0; !signal.aborted;) {
      const peer = (await runtime.catalog.getCatalog()).peers.get(name);
      if (!peer || !(await shouldPollPeer(runtime, peer))) return;
      const startedAt = runtime.ports.now();
      const retryAt = await pollPeer(runtime, peer, { wait, signal, onBatches });
      const usesLongPolls = isEmbeddedHostUrl(new URL(peer.url as string));
      // After a failure, a call with `wait: 0` shows immediately whether the peer is reachable again.
      wait = retryAt === undefined && usesLongPolls ? limits.waitSeconds : 0;
      const nextPollAt = usesLongPolls
        ? startedAt + MIN_LONG_POLL_INTERVAL_MS
        : runtime.ports.now() + getPollIntervalMs(idleMs);
      const pauseMs = (retryAt ?? nextPollAt) - runtime.ports.now();
      idleMs += Math.max(pauseMs, 0);
      if (pauseMs > 0) await runtime.ports.sleep(pauseMs, signal);
    }
  }
  runtime.peerPolling.isContinuous = true;
  while (!signal.aborted) {
    await runBestEffort(runtime, 'collect', async () => {
      for (const { name, collect } of (await runtime.catalog.getCatalog()).peers.values()) {
        if (!collect || loops.has(name)) continue;
        loops.set(
          name,
          runBestEffort(runtime, 'collect', () => runPollLoop(name)).then(() => loops.delete(name)),
        );
      }
    });
    await runtime.ports.sleep(CATALOG_POLL_MS, signal);
  }
  await Promise.all(loops.values());
}
