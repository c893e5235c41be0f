import pMap from 'p-map';
import type { Peer } from '../../catalog/catalog.ts';
import { type RecordRef, refs } from '../../core/records/keys.ts';
import type { PeerState } from '../../core/records/routing-types.ts';
import { clearPeerFailure, recordPeerFailure } from '../../core/routing/peer-state.ts';
import { timing } from '../../core/timing.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { getReadyTime, queryReadyIndex } from '../delivery/ready-index.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { pollPeer, shouldPollPeer } from './poll.ts';
import { abortStaleConversations } from './purge.ts';
import { postToPeer } from './transmission.ts';

/** Leaves time, within the minute between two sweeps, for a last call that times out. */
const POLL_TIMEOUT_MS = 20_000;
/** Longer than a dispatcher's retry can take. */
const RETRY_OVERDUE_MS = 45_000;

/** The periodic work for each peer, or for `peerName` only, that no waiting message would start a dispatcher for. */
export async function maintainPeers(runtime: BrokerRuntime, peerName?: string): Promise<void> {
  const allPeers = (await runtime.catalog.getCatalog()).peers;
  const peers = Array.from(allPeers.values()).filter(({ name }) => peerName === undefined || name === peerName);
  if (peers.length === 0) return;
  const getMonitorRef = ({ name }: Peer): RecordRef<'monitor'> => refs.monitor(toTransmissionQueueName(name));
  const tasks = await runTransaction(runtime, (unitOfWork) => {
    unitOfWork.requireLoaded([
      ...peers.map(({ name }) => refs.peer(name)),
      ...peers.filter(({ url }) => url).map(getMonitorRef),
    ]);
    return peers.map((peer) => {
      const peerState = unitOfWork.get(refs.peer(peer.name)) ?? {};
      // With no message left to send, no dispatcher would detect that the peer has recovered.
      const isRetryOverdue =
        peer.url &&
        (unitOfWork.get(getMonitorRef(peer))?.backoff?.retryAt ?? Infinity) + RETRY_OVERDUE_MS < unitOfWork.now;
      return {
        peer,
        peerState,
        needsHandshake: peerName === undefined && Boolean(peerState.handshakePending || isRetryOverdue),
      };
    });
  });
  await pMap(tasks, (task) => runBestEffort(runtime, 'peer', () => maintainPeer(runtime, task)), { concurrency: 32 });
}

async function maintainPeer(
  runtime: BrokerRuntime,
  { peer, peerState, needsHandshake }: { peer: Peer; peerState: PeerState; needsHandshake: boolean },
): Promise<void> {
  if (peerState.purgeUntil !== undefined) await abortStaleConversations(runtime, peer.name, peerState);
  if (peer.url === undefined) return reportSilentPeer(runtime, peer.name, peerState);
  if (needsHandshake) await sendHandshake(runtime, peer);
  if (!runtime.peerPolling.isContinuous && (await shouldPollPeer(runtime, peer))) {
    await pollPeer(runtime, peer, { wait: 0, deadline: runtime.ports.now() + POLL_TIMEOUT_MS });
  }
}

/**
 * An empty post that exchanges epochs. After a restore, the peer needs the new epoch to abort the conversations that
 * this broker has lost.
 */
async function sendHandshake(runtime: BrokerRuntime, { name: peer, retiredIn }: Peer): Promise<void> {
  try {
    await postToPeer(runtime, peer, { batches: [] });
  } catch (error) {
    // A retired peer may no longer exist, so only a failure to send it waiting messages raises an alarm.
    if (retiredIn === undefined)
      return void (await runTransaction(runtime, (unitOfWork) => recordPeerFailure(unitOfWork, peer, error)));
  }
  await runTransaction(runtime, (unitOfWork) => {
    clearPeerFailure(unitOfWork, peer);
    unitOfWork.put(refs.peer(peer), { ...unitOfWork.get(refs.peer(peer)), handshakePending: undefined });
  });
}

/**
 * A peer without a URL is never called, so no call can fail. It is reported as stuck if messages wait and it does not
 * poll.
 */
async function reportSilentPeer(runtime: BrokerRuntime, peer: string, { lastContactAt = 0 }: PeerState): Promise<void> {
  if (lastContactAt + timing.peerSilenceMs > runtime.ports.now()) return;
  const { waiting } = await queryReadyIndex(runtime, toTransmissionQueueName(peer), 1);
  if (waiting.length === 0) return;
  const seconds = Math.round(
    (runtime.ports.now() - Math.max(lastContactAt, Math.min(...waiting.map(getReadyTime)))) / 1000,
  );
  runtime.ports.report({ event: 'peer_stuck', peer, error: 'It has not collected its waiting messages.', seconds });
}
