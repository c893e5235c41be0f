import type { Catalog, Contract, Peer, Route } from '../../catalog/catalog.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { BeginRequest } from '../../protocol/requests.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { computeShard } from '../records/indexes.ts';
import { refs } from '../records/keys.ts';
import { timing } from '../timing.ts';
import { getContract, requireNotRetired } from '../transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';

export interface RoutedDestination {
  contract: string;
  queue: string;
  peer: Peer;
}

/** Undefined unless the target is routed to peers. A hash of `id` selects one of them. */
export function findRoutedDestination(
  unitOfWork: UnitOfWork,
  request: BeginRequest,
  id: string,
): RoutedDestination | undefined {
  const { catalog } = unitOfWork.environment;
  const route = catalog.routes.get(request.to);
  if (!route || route.retiredIn !== undefined) return undefined;
  const contract = requireNotRetired(
    getContract(catalog, request.contract ?? inferContract(catalog, request)),
    'unknown_contract',
  );
  const peers = selectAvailablePeers(unitOfWork, route);
  const peer = peers[computeShard(id, peers.length)];
  if (peer) return { contract: contract.name, queue: toTransmissionQueueName(peer.name), peer };
  throw new ParleyError('unknown_service', `Every peer that hosts ${route.name} is set to drain. Route it to another.`);
}

/** Converts a new conversation's target into a proxy. The peer applies the lifetime and the target group. */
export function convertToProxy(
  target: Endpoint,
  initiator: Endpoint,
  peer: Peer,
  { targetGroup, end }: BeginRequest,
): void {
  const { id, contract, priority, createdAt, expiresAt } = target;
  target.remote = {
    id: id.slice(0, -1),
    beginParameters: {
      contract,
      priority,
      begunAt: createdAt,
      expiresAt,
      targetGroup,
      fireAndForget: end || undefined,
    },
    lastReceivedPosition: 0,
  };
  target.expiresAt = undefined;
  if (peer.collect) initiator.lastReportedSequence = 0;
}

/** The healthy peers that are not draining. If none is healthy, all that are not draining: messages then wait. */
function selectAvailablePeers(unitOfWork: UnitOfWork, route: Route): Peer[] {
  const eligiblePeers = route.peers
    .flatMap((name) => unitOfWork.environment.catalog.peers.get(name) ?? [])
    .filter((peer) => !peer.drain);
  if (eligiblePeers.length <= 1) return eligiblePeers;
  const getMonitorRef = ({ name }: Peer): ReturnType<typeof refs.monitor> =>
    refs.monitor(toTransmissionQueueName(name));
  unitOfWork.requireLoaded(eligiblePeers.map((peer) => (peer.url ? getMonitorRef(peer) : refs.peer(peer.name))));
  const healthyPeers = eligiblePeers.filter((peer) =>
    peer.url
      ? !unitOfWork.getUnchecked(getMonitorRef(peer))?.backoff
      : (unitOfWork.getUnchecked(refs.peer(peer.name))?.lastContactAt ?? 0) + timing.peerSilenceMs > unitOfWork.now,
  );
  return healthyPeers.length > 0 ? healthyPeers : eligiblePeers;
}

/** Only the peer's catalog lists the contracts that the target accepts, so the local catalog must determine one. */
function inferContract(catalog: Catalog, { to, messages = [] }: BeginRequest): string {
  const localContracts = [...(catalog.services.get(to)?.accepts.keys() ?? [])];
  if (localContracts[0] !== undefined && localContracts.length === 1) return localContracts[0];
  const types = new Set(messages.map(({ type }) => type));
  const candidates = Array.from(catalog.contracts.values()).filter((contract) => allowsInitiatorTypes(contract, types));
  if (candidates[0] && candidates.length === 1) return candidates[0].name;
  const names = candidates.slice(0, 20).map(({ name }) => quoteText(name));
  const reason = candidates.length > 0 ? `the messages fit ${names.join(', ')}` : 'the messages fit no contract';
  throw new ParleyError('contract_required', `${to} is on another broker, and ${reason}. Specify the contract.`);
}

function allowsInitiatorTypes(contract: Contract, types: Set<string | undefined>): boolean {
  const sendable = Array.from(contract.types.values()).filter(
    ({ sentBy, retiredIn }) => sentBy !== 'target' && retiredIn === undefined,
  );
  const isAllowed = (type: string | undefined): boolean =>
    type === undefined ? sendable.length === 1 : sendable.some(({ name }) => name === type);
  return contract.retiredIn === undefined && [...types].every(isAllowed);
}
