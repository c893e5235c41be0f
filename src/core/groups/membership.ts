import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { GroupName } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import { listQueueServices } from '../transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { getGroupRecord } from './group-record.ts';
import { parseGroupCreator } from './private-names.ts';

/** Rejects a private group that has no conversation left, since nothing would ever remove a state stored in it. */
export function assertGroupExists(unitOfWork: UnitOfWork, name: GroupName): void {
  const { queue, group } = name;
  const creator = parseGroupCreator(group);
  if (!creator || getGroupRecord(unitOfWork, name).memberCount !== undefined) return;
  // Without a member count, only the creator can be in the group.
  const candidates = listQueueServices(unitOfWork.environment.catalog, queue).map((service) =>
    refs.endpoint({ ...creator, service }),
  );
  unitOfWork.requireLoaded(candidates);
  const endpoint = candidates.map((ref) => unitOfWork.get(ref)).find((candidate) => candidate?.id === creator.id);
  if (!endpoint && creator.isHandleUnknown) return;
  const isMember = endpoint?.groupsToLeave?.includes(group) || (endpoint?.group === group && !endpoint.ended);
  if (endpoint?.queue !== queue || !isMember) {
    const detail = `The private group ${quoteText(group)} has no conversation on queue ${queue}. Choose a group name of your own.`;
    throw new ParleyError('unknown_group', detail);
  }
  unitOfWork.addConditionCheck(refs.endpoint(endpoint));
}
