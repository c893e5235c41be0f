import type * as z from 'zod';
import type { Peer } from '../../catalog/catalog.ts';
import { getOrCreateEpoch, recordPeerContact } from '../../core/routing/peer-state.ts';
import { timing } from '../../core/timing.ts';
import { formatSuggestion, ParleyError, quoteText } from '../../protocol/errors.ts';
import type { PeerApi, PeerCallHeader } from '../../protocol/peer-api.ts';
import { parseInput } from '../../protocol/validate.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';

const MAX_PEER_SKEW_MS = timing.minRoutedRetentionMs / 4;

/** Retired peers are found too: their open conversations keep working. */
export async function getPeer(runtime: BrokerRuntime, name: string): Promise<Peer> {
  const peer = (await runtime.catalog.getCatalog()).peers.get(name);
  if (peer) return peer;
  const { peers } = (await runtime.catalog.refresh()).catalog;
  const advice = formatSuggestion(name, peers.keys()) || ' Add it to the catalog of the broker that it calls.';
  return (
    peers.get(name) ?? Promise.reject(new ParleyError('unknown_peer', `There is no peer ${quoteText(name)}.${advice}`))
  );
}

export async function createPeerCallHeader(runtime: BrokerRuntime): Promise<PeerCallHeader> {
  const sentAt = runtime.ports.now();
  return { epoch: await runTransaction(runtime, getOrCreateEpoch), sentAt };
}

/**
 * Validates the clock and records the epoch of a peer. It must precede any use of the rest of the peer's request or
 * response.
 */
export async function processPeerHeader(
  runtime: BrokerRuntime,
  peer: string,
  { epoch, sentAt }: PeerCallHeader,
): Promise<void> {
  // A batch that is older than this could arrive after its conversation has been purged, and begin that conversation
  // again.
  const skewMs = Math.abs(runtime.ports.now() - sentAt);
  if (skewMs > MAX_PEER_SKEW_MS) {
    throw new ParleyError(
      'invalid_request',
      `The clock of ${peer} differs from this broker's by ${Math.round(skewMs / 1000)} s; the maximum is ${MAX_PEER_SKEW_MS / 1000} s. Correct the clock.`,
    );
  }
  if (await runTransaction(runtime, (unitOfWork) => recordPeerContact(unitOfWork, peer, epoch))) {
    await runBestEffort(runtime, 'purge', () => runtime.ports.scheduleEvent(runtime.ports.now(), { peer }));
  }
}

/** A client for the peer, and the name under which this broker calls it. */
export function getPeerClient(
  runtime: BrokerRuntime,
  { name, url, region, role }: Peer,
): { api: PeerApi; localName: string } {
  if (runtime.config.name === undefined) {
    throw new Error(
      `This broker has no name with which to call ${name}. Set "parley local --name", or the construct's name.`,
    );
  }
  if (url === undefined || !runtime.ports.createPeerClient)
    throw new Error(`This broker cannot call ${name}: the peer has no URL, or the host has no peer client.`);
  return { api: runtime.ports.createPeerClient({ url, region, role }), localName: runtime.config.name };
}

export const parsePeerResponse = <Schema extends z.ZodType>(schema: Schema, response: unknown): z.output<Schema> =>
  parseInput(schema, response, "peer's response");
