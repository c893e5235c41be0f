const buildLink = (...segments: string[]): string => `#/${segments.map(encodeURIComponent).join('/')}`;

export type QueueTab = 'groups' | 'stuck' | 'waiting' | 'set-aside';

export const links = {
  map: buildLink(),
  queues: buildLink('queues'),
  queue: (queue: string, tab: QueueTab = 'groups') => buildLink('queues', queue, tab),
  group: (queue: string, group: string) => buildLink('groups', queue, group),
  conversations: buildLink('conversations'),
  conversation: (side: { service: string; conversation: string }) =>
    buildLink('conversations', side.service, side.conversation),
  peers: buildLink('peers'),
};

/** Returns the decoded path segments of a URL fragment. */
export function parseSegments(hash: string): string[] {
  try {
    return hash.replace(/^#\/?/, '').split('/').map(decodeURIComponent);
  } catch {
    return [hash];
  }
}
