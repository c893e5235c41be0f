import pMap from 'p-map';
import { PROXY_SHARD_COUNT, partitions } from '../../core/records/indexes.ts';
import { encodeSortableNumber, type RecordRef, refs, toRecordRef } from '../../core/records/keys.ts';
import type { PeerState } from '../../core/records/routing-types.ts';
import { ABORT_ERRORS, abortRoutedConversation } from '../../core/routing/abort.ts';
import { isProxy } from '../../core/routing/names.ts';
import type { SortKeyRange } from '../../ports/store.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

const MAX_PROXIES_PER_SHARD = 100;

/**
 * The proxies of a peer's open conversations, ordered by the peer epoch that they are bound to. `range` applies to each
 * shard.
 */
export async function listProxyRefs(
  { ports: { store } }: BrokerRuntime,
  peer: string,
  range: SortKeyRange,
): Promise<RecordRef<'endpoint'>[]> {
  const pages = await Promise.all(
    Array.from({ length: PROXY_SHARD_COUNT }, (_, shard) =>
      store.queryIndex('conversations', 'list', partitions.proxies(peer, shard), range),
    ),
  );
  return pages.flatMap(({ items }) => items.map(({ key }) => toRecordRef('endpoint', key)));
}

/**
 * Aborts the conversations that are bound to an earlier epoch of a restored peer. It reschedules itself while more
 * remain.
 */
export async function abortStaleConversations(
  runtime: BrokerRuntime,
  peer: string,
  { epoch = 0, purgeUntil }: PeerState,
): Promise<void> {
  const proxyRefs = await listProxyRefs(runtime, peer, {
    to: encodeSortableNumber(epoch - 1),
    limit: MAX_PROXIES_PER_SHARD,
  });
  const abortIfStale = (ref: RecordRef<'endpoint'>): Promise<void> =>
    runTransaction(runtime, (unitOfWork) => {
      const proxy = unitOfWork.get(ref);
      if (proxy && isProxy(proxy) && (proxy.remote.epoch ?? epoch) < epoch)
        abortRoutedConversation(unitOfWork, proxy, ABORT_ERRORS.restored);
    });
  await pMap(proxyRefs, abortIfStale, { concurrency: 16 });
  if (proxyRefs.length >= MAX_PROXIES_PER_SHARD) return runtime.ports.scheduleEvent(runtime.ports.now(), { peer });
  if (proxyRefs.length > 0 || (purgeUntil ?? 0) > runtime.ports.now()) return;
  await runTransaction(runtime, (unitOfWork) => {
    const peerState = unitOfWork.get(refs.peer(peer));
    if (peerState?.epoch === epoch) unitOfWork.put(refs.peer(peer), { ...peerState, purgeUntil: undefined });
  });
}
