import { timing } from '../../core/timing.ts';
import { formatCount, formatDuration } from '../../protocol/admin/format.ts';
import type {
  BoundedCount,
  ConversationRow,
  Finding,
  GroupView,
  QueueView,
  SuggestedFix,
} from '../../protocol/admin-api.ts';
import { quoteText } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import type { PeerView } from '../../protocol/peer-api.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import type { QueueInspection } from './queues.ts';

/** A younger lock is assumed to belong to a reader that is making progress. */
const LONG_LOCK_SECONDS = 10;
const HOT_DEPTH = 100;
const HOT_SHARE = 0.8;

/** Group names are the only arguments that can contain shell metacharacters. */
const quoteShellArgument = (text: string): string =>
  /^[\w.:/@-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

export const createFix = (command: string, note: string): SuggestedFix => ({ command: `parley ${command}`, note });
export const formatTimeSince = (instant: string, now: number): string =>
  formatDuration((now - Date.parse(instant)) / 1000);
const formatTimeUntil = (instant: string, now: number): string => formatDuration((Date.parse(instant) - now) / 1000);

export function diagnosePause({ queue, paused }: { queue: string; paused?: boolean }): Finding[] {
  if (!paused) return [];
  return [
    {
      cause: 'paused',
      sentence: `Queue ${queue} is paused.`,
      fixes: [createFix(`resume ${queue}`, 'deliver from it again')],
    },
  ];
}

/** Explains why no reader runs, for a queue that has a ready group. */
export function diagnoseNoReader({ view, idleTargetCode }: QueueInspection, now: number): Finding[] {
  const { queue, activation, opensAt, stall, locked } = view;
  if (!activation) {
    if (locked > 0) return [];
    const sentence = `Queue ${queue} has no activation, and no reader holds any of its messages.`;
    const fixes = [
      createFix(`activate ${queue} --target <function>`, 'start a function whenever there is work'),
      createFix(`receive ${queue}`, 'receive a message manually; or check that its worker is running'),
    ];
    return [{ cause: 'no_activation', sentence, fixes }];
  }
  if (activation.maxReaders === 0) {
    const sentence = `The activation of queue ${queue} is switched off: its maxReaders is 0.`;
    return [
      { cause: 'no_activation', sentence, fixes: [createFix(`activate ${queue} --max-readers 1`, 'allow a reader')] },
    ];
  }
  if (opensAt) {
    const sentence = `Queue ${queue} is outside its schedule, which next opens in ${formatTimeUntil(opensAt, now)}, at ${opensAt}.`;
    return [{ cause: 'outside_schedule', sentence, fixes: [createFix(`wake ${queue}`, 'open it now, this once')] }];
  }
  if (!stall) return [];
  const sentence = `${quoteText(activation.target)}, the target of queue ${queue}, has made no progress in ${formatCount(stall.attempts, 'attempt')}: ${stall.error}`;
  const retryFix = createFix(`wake ${queue}`, 'try it again now, once it is fixed');
  if (idleTargetCode !== undefined) {
    const pushFix = createFix(
      `activate ${queue} --mode push`,
      'push the messages to it, if it does not call receive itself',
    );
    return [
      { cause: 'target_not_receiving', sentence, fixes: activation.mode === 'pull' ? [pushFix, retryFix] : [retryFix] },
    ];
  }
  const retargetFix = createFix(`activate ${queue} --target <function>`, 'name another target');
  return [{ cause: 'target_unreachable', sentence, fixes: [retryFix, retargetFix] }];
}

export function diagnoseBlockedConversation(
  { service, conversation, group, failure }: ConversationRow,
  now: number,
): Finding[] {
  if (!failure?.retryAt) return [];
  const { attempts, error, retryAt, quarantined } = failure;
  const reason =
    error === undefined
      ? 'as its reader asked'
      : attempts === 0
        ? `with ${quoteText(error)}`
        : `after ${formatCount(attempts, 'failure')}, the last with ${quoteText(error)}`;
  return [
    {
      cause: quarantined ? 'quarantined' : 'backing_off',
      sentence: `Conversation ${conversation} of ${service} is ${quarantined ? 'quarantined' : 'backing off'} ${reason}, and is next tried in ${formatTimeUntil(retryAt, now)}.`,
      fixes: [
        createFix(`retry ${service} ${conversation}`, 'retry now, after fixing the cause'),
        createFix(`skip ${service} ${conversation}`, 'set the message aside, and notify its sender'),
      ],
      service,
      conversation,
      group,
    },
  ];
}

/** `rows` are all quarantined, or all backing off. */
export function diagnoseBlockedConversations(
  queue: string,
  rows: ConversationRow[],
  { atLeast }: BoundedCount,
  now: number,
): Finding[] {
  const [first, second] = rows;
  if (!first || !second) return first ? diagnoseBlockedConversation(first, now) : [];
  const countByError = new Map<string, number>();
  for (const { failure } of rows)
    if (failure?.error !== undefined) countByError.set(failure.error, (countByError.get(failure.error) ?? 0) + 1);
  const [mostCommonError] = [...countByError].sort((a, b) => b[1] - a[1]);
  const quarantined = first.failure?.quarantined;
  const flag = quarantined ? '--quarantined' : '--backing-off';
  const conversationCount = formatCount({ count: rows.length, atLeast }, 'conversation');
  const errors = mostCommonError
    ? `, ${mostCommonError[1]} of them after the error ${quoteText(mostCommonError[0])}`
    : ', as their reader asked';
  return [
    {
      cause: quarantined ? 'quarantined' : 'backing_off',
      sentence: `Queue ${queue} has ${conversationCount} ${quarantined ? 'in quarantine' : 'backing off'}${errors}.`,
      fixes: [
        createFix(`retry --queue ${queue} ${flag}`, 'try them now, once the cause is fixed'),
        createFix(`blocked ${queue} ${flag}`, 'list them'),
      ],
    },
  ];
}

export function diagnoseLongLock(queue: string, { group, lock }: GroupView, now: number): Finding[] {
  if (!lock || now - Date.parse(lock.since) < LONG_LOCK_SECONDS * 1000) return [];
  return [
    {
      cause: 'locked',
      sentence: `A reader has held group ${quoteText(group)} for ${formatTimeSince(lock.since, now)}, and its lock lasts another ${formatTimeUntil(lock.until, now)}.`,
      fixes: [
        createFix(
          `unlock ${queue} --group=${quoteShellArgument(group)}`,
          "release its messages to another reader, and reject this reader's commit",
        ),
      ],
      group,
    },
  ];
}

export function diagnoseUnavailablePeer(
  { name, url, queue, backlog, failure, lastContactAt }: PeerView,
  now: number,
): Finding[] {
  const waiting = `${formatCount({ count: backlog.messages, atLeast: backlog.more }, 'message')} waiting`;
  if (failure) {
    const sentence = `Peer ${name} has been down for ${formatTimeSince(failure.since, now)}, with ${waiting}: ${failure.error}`;
    return [
      {
        cause: 'peer_down',
        sentence,
        fixes: [createFix(`wake ${queue}`, 'retry now, after the peer has restarted')],
        peer: name,
      },
    ];
  }
  const silentSince = lastContactAt ?? backlog.oldestAt;
  if (url || backlog.conversations === 0 || !silentSince || Date.parse(silentSince) + timing.peerSilenceMs > now)
    return [];
  const sentence = `Peer ${name} collects its messages, and has not done so for ${formatTimeSince(silentSince, now)}, with ${waiting}.`;
  return [
    {
      cause: 'peer_down',
      sentence,
      fixes: [
        createFix(`why ${toTransmissionQueueName('<this-broker>')} --url <its-url>`, 'start that broker, and ask it'),
      ],
      peer: name,
    },
  ];
}

/** Reports a group that holds most of the queue's backlog, which more readers cannot process any faster. */
export function diagnoseHotGroup(
  { queue, activation, depth, locked, readers }: QueueView,
  group: GroupView,
): Finding[] {
  const { count, atLeast } = group.depth;
  const isHot = count >= HOT_DEPTH && count >= HOT_SHARE * depth.count && (atLeast || count > (activation?.max ?? 0));
  if (!isHot || group.status === 'blocked' || locked + readers === 0) return [];
  const maxBatchSize = limits.messagesPerCall;
  const canEnlargeBatches = activation?.mode === 'push' && activation.max < maxBatchSize;
  return [
    {
      cause: 'hot_group',
      sentence: `Group ${quoteText(group.group)} holds ${formatCount(group.depth, 'message')}, most of queue ${queue}, and a group has only one reader at a time.`,
      fixes: [
        ...(canEnlargeBatches
          ? [createFix(`activate ${queue} --max ${maxBatchSize}`, 'deliver larger batches to that reader')]
          : []),
        createFix(
          'move <service> <conversation> <group>',
          'give a conversation another group, if it does not need this state',
        ),
      ],
      group: group.group,
    },
  ];
}
