import type { Acceptance, Catalog, Service } from '../../catalog/catalog.ts';
import { toMs } from '../../protocol/duration.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { BeginRequest } from '../../protocol/requests.ts';
import type { BeginResponse } from '../../protocol/responses.ts';
import { adjustMemberCount, getGroupRecord, hasState } from '../groups/group-record.ts';
import { assertGroupExists } from '../groups/membership.ts';
import { formatInitiatorGroup, isPrivateGroup } from '../groups/private-names.ts';
import type { Endpoint, EndpointAddress, GroupName } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import { convertToProxy, findRoutedDestination } from '../routing/destination.ts';
import {
  getContract,
  getQueue,
  getService,
  getTargetService,
  requireNotRetired,
} from '../transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { endConversation } from './end.ts';
import { saveEndpoint } from './endpoint.ts';
import { type Caller, sendMessages } from './send.ts';

const DEFAULT_PRIORITY = 5;

type EndpointIdentity = EndpointAddress & GroupName;

export function beginConversation(unitOfWork: UnitOfWork, caller: Caller, request: BeginRequest): BeginResponse {
  const { catalog, newId } = unitOfWork.environment;
  const service = requireNotRetired(getService(catalog, caller.service), 'unknown_service');
  const id = newId();
  const routed = findRoutedDestination(unitOfWork, request, id);
  const { contract, queue } = routed ?? resolveLocalDestination(unitOfWork, service.name, request);
  if (request.conversation !== undefined) assertHandleUnused(unitOfWork, service.name, request.conversation);

  const targetGroup = routed ? undefined : request.targetGroup;
  const joinedGroup = request.group ?? caller.locked?.group;
  const group = joinedGroup ?? formatInitiatorGroup(`${id}i`, request.conversation);
  const initiatorIdentity = createEndpointIdentity(
    `${id}i`,
    service.name,
    caller.locked?.queue ?? service.queue,
    request.conversation,
    group,
  );
  if (joinedGroup !== caller.locked?.group) assertGroupExists(unitOfWork, initiatorIdentity);
  const targetIdentity = createEndpointIdentity(`${id}t`, request.to, queue, undefined, targetGroup);
  const sharedFields = {
    contract,
    catalogVersion: catalog.version,
    priority: request.priority ?? DEFAULT_PRIORITY,
    createdAt: unitOfWork.now,
    expiresAt: request.lifetime === undefined ? undefined : unitOfWork.now + toMs(request.lifetime),
    ...createCounters(id),
  };
  const endpoint: Endpoint = {
    ...initiatorIdentity,
    role: 'initiator',
    ...sharedFields,
    opposite: { ...targetIdentity },
  };
  const target: Endpoint = { ...targetIdentity, role: 'target', ...sharedFields, opposite: { ...initiatorIdentity } };
  if (routed) convertToProxy(target, endpoint, routed.peer, request);
  saveEndpoint(unitOfWork, endpoint);
  saveEndpoint(unitOfWork, target);
  if (targetGroup === undefined) unitOfWork.assumeAbsent(refs.group(targetIdentity));
  if (joinedGroup !== undefined) adjustMemberCount(unitOfWork, initiatorIdentity, +1);

  const { sent } = sendMessages(unitOfWork, caller, endpoint, request.messages ?? []);
  if (request.end) {
    endConversation(unitOfWork, endpoint, { silent: true });
    // A group that was created for this conversation has no state or member count to remove.
    if (joinedGroup === undefined) endpoint.groupsToLeave = undefined;
  }
  return { conversation: initiatorIdentity.handle, group: initiatorIdentity.group, sent };
}

export function createCounters(
  id: string,
): Pick<Endpoint, 'lastSentSequence' | 'lastAppendedPosition' | 'lastReadSequence' | 'cursor' | 'fencingToken'> {
  return { lastSentSequence: 0, lastAppendedPosition: 0, lastReadSequence: 0, cursor: 0, fencingToken: id.slice(0, 8) };
}

/** The contract and queue for a conversation with a local target. Throws if the target does not accept it. */
export function resolveLocalDestination(
  unitOfWork: UnitOfWork,
  from: string,
  request: Pick<BeginRequest, 'to' | 'contract' | 'targetGroup'>,
): { contract: string; queue: string } {
  const { catalog } = unitOfWork.environment;
  const target = requireNotRetired(getTargetService(catalog, request.to), 'unknown_service');
  const [contract, { queue }] = resolveAcceptance(catalog, from, target, request.contract);
  validateTargetGroup(unitOfWork, queue, request.targetGroup);
  return { contract, queue };
}

export function createEndpointIdentity(
  id: string,
  service: string,
  queue: string,
  handle?: string,
  group?: string,
): EndpointIdentity {
  return { id, service, handle: handle ?? `_${id}`, queue, group: group ?? `_${id}` };
}

function assertHandleUnused(unitOfWork: UnitOfWork, service: string, handle: string): void {
  if (!unitOfWork.get(refs.endpoint({ service, handle }))) return;
  const detail = `${service} already has a conversation ${quoteText(handle)}. Continue it, or choose another handle.`;
  throw new ParleyError('conversation_exists', detail);
}

function resolveAcceptance(
  catalog: Catalog,
  from: string,
  target: Service,
  requestedName: string | undefined,
): [string, Acceptance] {
  const names = [...target.accepts.keys()];
  const formatAccepted = (): string =>
    `${target.name} accepts ${names.slice(0, 20).map(quoteText).join(', ') || 'no contract'}.`;
  if (requestedName === undefined && names.length > 1)
    throw new ParleyError('contract_required', `${formatAccepted()} Specify the contract.`);
  const name = requestedName ?? names[0];
  if (name !== undefined) requireNotRetired(getContract(catalog, name), 'unknown_contract');
  const accepted = name === undefined ? undefined : target.accepts.get(name);
  if (name === undefined || !accepted) {
    const remedy = name === undefined ? 'Add one' : `Add ${quoteText(name)}`;
    throw new ParleyError('contract_not_accepted', `${formatAccepted()} ${remedy} to its contracts in the catalog.`);
  }
  if (accepted.from && !accepted.from.includes(from)) {
    const detail = `${target.name} does not accept ${quoteText(name)} from ${from}. Add it to that contract's "from".`;
    throw new ParleyError('forbidden', detail);
  }
  return [name, accepted];
}

function validateTargetGroup(unitOfWork: UnitOfWork, queue: string, group: string | undefined): void {
  const { targetGroups } = getQueue(unitOfWork.environment.catalog, queue);
  const createError = (remedy: string): ParleyError =>
    new ParleyError('invalid_target_group', `Queue ${queue} has targetGroups: ${targetGroups}. ${remedy}`);
  if (group === undefined) {
    if (targetGroups !== 'none') throw createError('Specify a targetGroup.');
    return;
  }
  if (targetGroups === 'none') throw createError('Omit targetGroup.');
  if (isPrivateGroup(group))
    throw createError(`${quoteText(group)} has the form of a private group's name. Choose another.`);
  if (targetGroups === 'existing' && !hasState(getGroupRecord(unitOfWork, { queue, group }))) {
    const detail = `Queue ${queue} has targetGroups: existing, and its group ${quoteText(group)} has no state. Set its state first.`;
    throw new ParleyError('unknown_group', detail);
  }
}
