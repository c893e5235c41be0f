import { ParleyError } from '../../protocol/errors.ts';
import type { BeginParameters, TransferBatch } from '../../protocol/peer-api.ts';
import type { EndError } from '../../protocol/requests.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import { createCounters, createEndpointIdentity, resolveLocalDestination } from '../conversations/begin.ts';
import { saveEndpoint } from '../conversations/endpoint.ts';
import { refs } from '../records/keys.ts';
import { timing } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import type { ProxyEndpoint } from './names.ts';
import { deriveLocalId } from './proxy.ts';

/** Creates both endpoints of a conversation that a peer has begun, or throws what a local begin would. */
export function openRoutedConversation(
  unitOfWork: UnitOfWork,
  peer: string,
  batch: TransferBatch,
  beginParameters: BeginParameters,
): ProxyEndpoint {
  const { catalog } = unitOfWork.environment;
  const route = catalog.routes.get(batch.from);
  if (route?.retiredIn !== undefined || !route?.peers.includes(peer)) {
    throw new ParleyError(
      'forbidden',
      `${batch.from} is not routed to ${peer}, so that peer cannot send as that service.`,
    );
  }
  const { contract, queue } = resolveLocalDestination(unitOfWork, batch.from, { ...beginParameters, to: batch.to });
  const { priority, begunAt, expiresAt, targetGroup } = beginParameters;

  const proxy = buildInitiatorProxy(peer, batch, beginParameters);
  const { id, service, handle, group } = proxy;
  const targetIdentity = createEndpointIdentity(proxy.opposite.id, batch.to, queue, undefined, targetGroup);
  proxy.opposite = { ...targetIdentity };
  saveEndpoint(unitOfWork, proxy);
  saveEndpoint(unitOfWork, {
    ...targetIdentity,
    ...createCounters(id),
    role: 'target',
    contract,
    catalogVersion: catalog.version,
    priority,
    createdAt: begunAt,
    expiresAt,
    opposite: {
      id,
      service,
      handle,
      queue: proxy.queue,
      group,
      fireAndForget: beginParameters.fireAndForget || undefined,
    },
    lastReportedSequence: catalog.peers.get(peer)?.collect ? 0 : undefined,
  });
  if (targetGroup === undefined) unitOfWork.assumeAbsent(refs.group(targetIdentity));
  return proxy;
}

/** Stores a proxy without a local endpoint, so that a delayed duplicate of `batch` is rejected too. */
export function rejectRoutedConversation(
  unitOfWork: UnitOfWork,
  peer: string,
  batch: TransferBatch,
  error: EndError,
): ProxyEndpoint {
  const proxy = buildInitiatorProxy(
    peer,
    batch,
    batch.opening ?? { contract: '', priority: 1, begunAt: unitOfWork.now },
  );
  proxy.remote = { ...proxy.remote, aborted: { error, inDoubtThrough: 0 }, rejectedAtBegin: true };
  retainRejection(unitOfWork, proxy);
  return proxy;
}

export function retainRejection(unitOfWork: UnitOfWork, proxy: ProxyEndpoint): void {
  proxy.purgeAt = unitOfWork.now + timing.minRoutedRetentionMs;
  saveEndpoint(unitOfWork, proxy);
}

function buildInitiatorProxy(
  peer: string,
  { id, from, to }: TransferBatch,
  { contract, priority, begunAt }: BeginParameters,
): ProxyEndpoint {
  const conversationId = deriveLocalId(peer, { id, from, to });
  return {
    ...createEndpointIdentity(`${conversationId}i`, from, toTransmissionQueueName(peer)),
    ...createCounters(conversationId),
    role: 'initiator',
    contract,
    // The sender's broker has already checked which types are retired for this conversation.
    catalogVersion: 0,
    priority,
    createdAt: begunAt,
    opposite: createEndpointIdentity(`${conversationId}t`, to, ''),
    remote: { id, lastReceivedPosition: 0 },
  };
}
