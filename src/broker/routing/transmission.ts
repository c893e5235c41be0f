import { refs } from '../../core/records/keys.ts';
import { CALL_BYTES, computeNextByteBudget } from '../../core/routing/batch-size.ts';
import { clearPeerFailure } from '../../core/routing/peer-state.ts';
import { type PostResponse, postResponseSchema } from '../../protocol/peer-api.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import {
  acknowledgesBatch,
  applyAcks,
  buildOutboundBatches,
  listWaitingGroups,
  type OutboundBatch,
  toPostFields,
  waitForReadyGroup,
} from './outbound.ts';
import { createPeerCallHeader, getPeer, getPeerClient, parsePeerResponse, processPeerHeader } from './peer-calls.ts';

const MAX_CONCURRENT_POSTS = 4;
const MIN_POLL_INTERVAL_MS = 25;
const MAX_POLL_INTERVAL_MS = 500;
/** How long a conversation that the peer did not acknowledge is excluded, so that it cannot delay the others. */
const UNACKNOWLEDGED_DELAY_MS = 5000;

interface PostOptions {
  batches: OutboundBatch[];
  peerEpoch?: number;
  signal?: AbortSignal;
}

/** With no batches, it only exchanges epochs. */
export async function postToPeer(
  runtime: BrokerRuntime,
  peer: string,
  { batches, peerEpoch, signal }: PostOptions,
): Promise<PostResponse> {
  const { api, localName } = getPeerClient(runtime, await getPeer(runtime, peer));
  const request = {
    ...(await createPeerCallHeader(runtime)),
    ...toPostFields(runtime, batches),
    to: peer,
    knows: peerEpoch,
  };
  const response = parsePeerResponse(postResponseSchema, await api.post(localName, request, { signal }));
  await processPeerHeader(runtime, peer, response);
  await applyAcks(runtime, peer, response, batches);
  return response;
}

/**
 * Sends concurrent posts to one peer, each for different conversations. Until one has succeeded, it sends one at a
 * time.
 */
export class Transmission {
  readonly #runtime: BrokerRuntime;
  readonly #peer: string;
  readonly #signal: AbortSignal | undefined;
  readonly #inFlightPosts = new Set<Promise<void>>();
  /** Until when each group is excluded: while it is in a post, or after the peer did not acknowledge it. */
  readonly #excludedUntil = new Map<string, number>();
  readonly #isExcluded = (group: string): boolean => (this.#excludedUntil.get(group) ?? 0) > this.#runtime.ports.now();
  #maxBytes: number = CALL_BYTES.min;
  #postFinished = new AbortController();
  #peerEpoch: number | undefined;
  #hasUpdatedEpoch = false;
  #hasSucceeded = false;
  #failure: unknown;

  constructor(runtime: BrokerRuntime, peer: string, signal: AbortSignal | undefined) {
    this.#runtime = runtime;
    this.#peer = peer;
    this.#signal = signal;
  }

  /** Returns the error that stopped the transmission, if any. */
  async run(groups: string[], shouldContinue: () => Promise<boolean>): Promise<unknown> {
    try {
      await this.#sendUntilIdle(groups, shouldContinue);
    } catch (error) {
      this.#failure ??= error;
    }
    await Promise.all(this.#inFlightPosts);
    return this.#failure;
  }

  async #sendUntilIdle(groups: string[], shouldContinue: () => Promise<boolean>): Promise<void> {
    const runtime = this.#runtime;
    this.#peerEpoch = await runTransaction(runtime, (unitOfWork) => unitOfWork.get(refs.peer(this.#peer))?.epoch);
    // Time slept is counted, since tests may have stopped the clock.
    for (let idleMs = 0, pollMs = MIN_POLL_INTERVAL_MS; this.#failure === undefined && (await shouldContinue());) {
      if (this.#inFlightPosts.size >= (this.#hasSucceeded ? MAX_CONCURRENT_POSTS : 1)) {
        await Promise.race(this.#inFlightPosts);
        continue;
      }
      this.#postFinished = new AbortController();
      const hasCandidates = groups.length > 0;
      if (!hasCandidates) groups.push(...(await listWaitingGroups(runtime, this.#peer, this.#isExcluded)));
      const peerEpoch = this.#peerEpoch;
      const batches = await buildOutboundBatches(runtime, this.#peer, groups, this.#maxBytes);
      if (batches.length > 0) {
        this.#startPost({ batches, peerEpoch, signal: this.#signal });
        [idleMs, pollMs] = [0, MIN_POLL_INTERVAL_MS];
      } else if (!hasCandidates && !this.#postFinished.signal.aborted) {
        if (this.#inFlightPosts.size === 0 && idleMs >= runtime.config.lingerMs) return;
        const group = await waitForReadyGroup(runtime, this.#peer, pollMs, this.#postFinished.signal);
        if (group !== undefined && !this.#isExcluded(group)) groups.push(group);
        if (this.#inFlightPosts.size === 0) idleMs += pollMs;
        pollMs = Math.min(2 * pollMs, MAX_POLL_INTERVAL_MS);
      }
    }
  }

  #startPost(options: PostOptions): void {
    for (const { group } of options.batches) this.#excludedUntil.set(group, Infinity);
    const inFlight: Promise<void> = this.#sendPost(options)
      .catch((error: unknown) => {
        this.#failure ??= error;
      })
      .then(() => {
        this.#inFlightPosts.delete(inFlight);
        this.#postFinished.abort(null);
      });
    this.#inFlightPosts.add(inFlight);
  }

  async #sendPost(options: PostOptions): Promise<void> {
    const { batches, peerEpoch } = options;
    const runtime = this.#runtime;
    const startedAt = runtime.ports.now();
    const { epoch, acks } = await postToPeer(runtime, this.#peer, options);
    this.#maxBytes = computeNextByteBudget(
      this.#maxBytes,
      batches.map(({ batch }) => batch),
      runtime.ports.now() - startedAt,
    );
    if (epoch !== peerEpoch && !this.#hasUpdatedEpoch) {
      // The first contact, or the first since the peer's restore: rebuild the batches, and send them with the new
      // epoch.
      this.#peerEpoch = epoch;
      this.#hasUpdatedEpoch = true;
      for (const { group } of batches) this.#excludedUntil.delete(group);
      return;
    }
    const acknowledged = batches.filter(({ batch }) => acks.some((ack) => acknowledgesBatch(ack, batch)));
    if (acknowledged.length === 0)
      throw new Error(`Peer ${this.#peer} responded, but acknowledged none of the posted messages.`);
    for (const { group } of batches) this.#excludedUntil.set(group, runtime.ports.now() + UNACKNOWLEDGED_DELAY_MS);
    for (const { group } of acknowledged) this.#excludedUntil.delete(group);
    if (!this.#hasSucceeded) await runTransaction(runtime, (unitOfWork) => clearPeerFailure(unitOfWork, this.#peer));
    this.#hasSucceeded = true;
  }
}
