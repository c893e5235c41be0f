import { hash } from 'node:crypto';
import type { Role } from '../../catalog/catalog.ts';
import type { Direction, TransferBatch } from '../../protocol/peer-api.ts';
import { toPeerName } from '../../protocol/transmission-queue.ts';
import type { DeliverableRange } from '../groups/lock.ts';
import { type RecordRef, refs } from '../records/keys.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { isProxy, type ProxyEndpoint } from './names.ts';

/**
 * The local id of a conversation that `peer` began. It is a hash, so no choice of `id` reaches another peer's records.
 */
export const deriveLocalId = (peer: string, { id, from, to }: Omit<Direction, 'role'>): string =>
  hash('sha256', `${peer}/${id}/${from}/${to}`, 'base64url').slice(0, 16);

/** The key of the proxy for the remote endpoint that sends in `direction`. */
export function getSenderProxyRef(peer: string, direction: Direction): RecordRef<'endpoint'> {
  const handle = direction.role === 'initiator' ? `_${deriveLocalId(peer, direction)}i` : `_${direction.id}t`;
  return refs.endpoint({ service: direction.from, handle });
}

export function findSenderProxy(unitOfWork: UnitOfWork, peer: string, direction: Direction): ProxyEndpoint | undefined {
  const endpoint = unitOfWork.get(getSenderProxyRef(peer, direction));
  const belongsToPeer =
    endpoint && isProxy(endpoint) && toPeerName(endpoint.queue) === peer && endpoint.opposite.service === direction.to;
  return belongsToPeer ? endpoint : undefined;
}

/** The proxy whose log this broker transmits to `peer` in this direction. */
export function findReceiverProxy(
  unitOfWork: UnitOfWork,
  peer: string,
  { id, role, from, to }: Direction,
): ProxyEndpoint | undefined {
  return findSenderProxy(unitOfWork, peer, { id, role: getOppositeRole(role), from: to, to: from });
}

const getOppositeRole = (role: Role): Role => (role === 'initiator' ? 'target' : 'initiator');

export function getOutboundDirection(proxy: ProxyEndpoint): Direction {
  return { id: proxy.remote.id, role: getOppositeRole(proxy.role), from: proxy.opposite.service, to: proxy.service };
}

export function toTransferBatch({ endpoint, entries }: DeliverableRange): TransferBatch | undefined {
  if (!isProxy(endpoint)) return undefined;
  const { beginParameters, aborted } = endpoint.remote;
  return {
    ...getOutboundDirection(endpoint),
    opening: beginParameters,
    lost: aborted?.error,
    first: endpoint.cursor + 1,
    entries,
  };
}
