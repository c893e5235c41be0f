import { getErrorMessage, isThrottled, ParleyError } from '../../protocol/errors.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import { updateMonitor } from '../activation/slots.ts';
import { refs } from '../records/keys.ts';
import { getBackoffMs, timing } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';

/** Lower than a handler's maximum backoff, so that a recovered peer is detected quickly. */
const MAX_BACKOFF_MS = 30_000;
const MAX_THROTTLED_BACKOFF_MS = 2000;
const CONTACT_WRITE_INTERVAL_MS = 60_000;

/** The first epoch is the current time, so that a broker that is rebuilt with empty storage counts as restored. */
export function getOrCreateEpoch(unitOfWork: UnitOfWork): number {
  const identity = unitOfWork.get(refs.identity);
  if (identity) return identity.epoch;
  const epoch = Math.floor(unitOfWork.now);
  unitOfWork.put(refs.identity, { epoch });
  return epoch;
}

/** Records a contact with `peer`. Returns true if the peer has been restored since the previous contact. */
export function recordPeerContact(unitOfWork: UnitOfWork, peer: string, epoch: number): boolean {
  const peerState = unitOfWork.get(refs.peer(peer)) ?? {};
  if (epoch < (peerState.epoch ?? 0)) {
    const remedy = 'If it was restored, run "parley restored" on it. If two brokers share the name, rename one.';
    throw new ParleyError(
      'stale_epoch',
      `Peer ${peer} sent epoch ${epoch}, but has already sent the later epoch ${peerState.epoch}. ${remedy}`,
    );
  }
  const wasRestored = peerState.epoch !== undefined && epoch > peerState.epoch;
  if (peerState.epoch === epoch && (peerState.lastContactAt ?? 0) + CONTACT_WRITE_INTERVAL_MS > unitOfWork.now)
    return false;
  // The proxy index lags, and a dispatcher may still be writing a response from the previous epoch.
  const purgeUntil = wasRestored ? unitOfWork.now + timing.uploadTimeoutMs : peerState.purgeUntil;
  unitOfWork.put(refs.peer(peer), { ...peerState, epoch, lastContactAt: unitOfWork.now, purgeUntil });
  return wasRestored;
}

/** Counts a transport failure against the peer, never against a conversation. Returns the retry time. */
export function recordPeerFailure(unitOfWork: UnitOfWork, peer: string, cause: unknown): number {
  const error = getErrorMessage(cause).slice(0, 1000).toWellFormed();
  const maxBackoffMs = isThrottled(cause) ? MAX_THROTTLED_BACKOFF_MS : MAX_BACKOFF_MS;
  return updateMonitor(unitOfWork, toTransmissionQueueName(peer), (monitor) => {
    const { count = 0, since = unitOfWork.now } = monitor.backoff ?? {};
    const retryAt = unitOfWork.now + Math.min(getBackoffMs(count + 1), maxBackoffMs);
    monitor.backoff = { count: count + 1, since, error, retryAt };
    unitOfWork.postCommit.events.push({
      event: 'peer_stuck',
      peer,
      error,
      seconds: Math.round((unitOfWork.now - since) / 1000),
    });
    return retryAt;
  });
}

/** True if the peer had been failing. */
export function clearPeerFailure(unitOfWork: UnitOfWork, peer: string): boolean {
  return updateMonitor(unitOfWork, toTransmissionQueueName(peer), (monitor) => {
    const wasFailing = monitor.backoff !== undefined;
    monitor.backoff = undefined;
    return wasFailing;
  });
}
