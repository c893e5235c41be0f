// A private group is named after the endpoint that created it: `_<id>` for a target, whose handle is the same text, and
// `_<id>.<handle>` for an initiator, with `_` for a generated handle. Stored data also has `_<id>` for initiators.
const PRIVATE_GROUP_PATTERN = /^_([\w-]{16}[it])(?:\.([\w.-]{1,128}))?$/;

export interface GroupCreator {
  id: string;
  handle: string;
  /** The name does not record a chosen handle, so the creator may exist under another `handle`. */
  isHandleUnknown: boolean;
}

export const isPrivateGroup = (group: string): boolean => PRIVATE_GROUP_PATTERN.test(group);

export const formatInitiatorGroup = (id: string, chosenHandle = '_'): string => `_${id}.${chosenHandle}`;

/** Undefined for a group that a user named. */
export function parseGroupCreator(group: string): GroupCreator | undefined {
  const [, id, suffix] = PRIVATE_GROUP_PATTERN.exec(group) ?? [];
  if (id === undefined) return undefined;
  const handle = suffix === undefined || suffix === '_' ? `_${id}` : suffix;
  return { id, handle, isHandleUnknown: suffix === undefined && id.endsWith('i') };
}
