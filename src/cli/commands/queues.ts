import { formatDuration } from '../../protocol/admin/format.ts';
import type { BlockedRequest, DeadLetterRequest, GroupDetail, QueueView } from '../../protocol/admin-api.ts';
import type { CommandContext, CommandDefinition } from '../command-definition.ts';
import { CommandError, formatTable } from '../output.ts';
import { type ListOptions, listOptions, printList } from '../paging.ts';
import {
  buildBlockedTable,
  buildDeadLetterTable,
  buildGroupTable,
  buildMessageTable,
  buildQueueTable,
  collapseNewlines,
  formatAge,
  formatFailureState,
  formatTime,
} from '../tables.ts';

export function printQueues({ admin, output }: CommandContext): Promise<void> {
  const emptyMessage = 'There are no queues. Apply a catalog with "parley apply".';
  return printList(
    output,
    { all: true },
    { key: 'queues', fetchPage: admin.queues, buildTable: buildQueueTable, emptyMessage },
  );
}

export const queuesCommand: CommandDefinition<object> = {
  usage: 'queues [queue]',
  summary: 'list the queues with their depths, or show one',
  examples: ['queues', 'queues inventory', 'queues --json --url https://abc123.execute-api.eu-west-1.amazonaws.com'],
  async run(context, _, queue?: string) {
    if (queue === undefined) return printQueues(context);
    const view = await context.admin.queue(queue);
    await context.output.printResult(view, ...formatQueue(view));
  },
};

function formatQueue(view: QueueView): string[] {
  const { services, activation, stall, retentionSeconds, deepest } = view;
  const properties = [
    ['Services', services.join(', ') || undefined],
    ['Activation', activation && `${activation.mode} to ${activation.target}, up to ${activation.max} at a time`],
    ['Schedule', activation?.schedule && Object.values(activation.schedule).join(', ')],
    ['Failing', stall && `${stall.error} Next retry: ${formatTime(stall.retryAt)}`],
    ['Retention', retentionSeconds && formatDuration(retentionSeconds)],
  ].filter(([, value]) => value);
  const deepestLines = deepest.length > 0 ? ['', ...formatTable(buildGroupTable(deepest))] : [];
  return [...formatTable(buildQueueTable([view])), '', ...formatTable(properties), ...deepestLines];
}

export const groupsCommand: CommandDefinition<ListOptions & { group?: string }> = {
  usage: 'groups <queue>',
  summary: "list the groups that hold messages, or show one's state and conversations",
  options: [['--group <name>', 'show this group'], ...listOptions],
  examples: ['groups inventory', 'groups inventory --group concert-42'],
  async run({ admin, output }, options, queue) {
    if (options.group === undefined) {
      const emptyMessage = `No group of queue ${queue} holds a message.`;
      return printList(output, options, {
        key: 'groups',
        fetchPage: (page) => admin.groups(queue, page),
        buildTable: buildGroupTable,
        emptyMessage,
      });
    }
    const detail = await admin.group(queue, options.group);
    await output.printResult(detail, ...formatGroup(detail));
  },
};

function formatGroup(detail: GroupDetail): string[] {
  const rows = detail.waiting.map((row) => [
    row.service,
    row.conversation,
    row.with,
    row.priority,
    row.depth,
    formatAge(row.oldestSeconds),
    row.failure ? formatFailureState(row.failure) : 'waiting',
  ]);
  const headings = ['SERVICE', 'CONVERSATION', 'WITH', 'PRIORITY', 'DEPTH', 'OLDEST', 'STATUS'];
  const waitingLines = rows.length > 0 ? ['', ...formatTable([headings, ...rows])] : [];
  return [...formatTable(buildGroupTable([detail])), '', `State: ${collapseNewlines(detail.state)}`, ...waitingLines];
}

export interface BlockedOptions extends Pick<BlockedRequest, 'quarantined' | 'error' | 'service' | 'group'> {
  backingOff?: boolean;
}

export const blockedOptions: NonNullable<CommandDefinition['options']> = [
  ['--quarantined', 'only quarantined conversations'],
  ['--backing-off', 'only conversations that are backing off'],
  ['--error <text>', 'only conversations whose last error contains this text'],
  ['--service <name>', "only this service's conversations"],
  ['--group <name>', "only this group's conversations"],
];

export function toBlockedFilter({ quarantined, backingOff, error, service, group }: BlockedOptions): BlockedRequest {
  if (quarantined && backingOff)
    throw new CommandError('Specify --quarantined or --backing-off, not both. Omit them to match both states.');
  return { quarantined: backingOff ? false : quarantined, error, service, group };
}

export const blockedCommand: CommandDefinition<ListOptions & BlockedOptions> = {
  usage: 'blocked <queue>',
  summary: 'list the conversations that are quarantined or backing off',
  options: [...blockedOptions, ...listOptions],
  examples: ['blocked inventory', 'blocked inventory --quarantined --error timeout --all'],
  run: ({ admin, output }, options, queue) =>
    printList(output, options, {
      key: 'conversations',
      fetchPage: (page) => admin.blocked(queue, { ...toBlockedFilter(options), ...page }),
      buildTable: buildBlockedTable,
      emptyMessage: `Queue ${queue} has no such conversation.`,
    }),
};

export const peekCommand: CommandDefinition<ListOptions & { group?: string }> = {
  usage: 'peek <queue>',
  summary: 'list waiting messages, without locking or consuming them',
  details: 'The table truncates long bodies. Use --json to see them in full.',
  options: [['--group <name>', "only this group's messages"], ...listOptions],
  examples: ['peek inventory', 'peek inventory --group concert-42 --all --json'],
  run: ({ admin, output }, options, queue) =>
    printList(output, options, {
      key: 'messages',
      fetchPage: (page) => admin.peek(queue, { group: options.group, ...page }),
      buildTable: buildMessageTable,
      emptyMessage: 'Nothing is waiting.',
    }),
};

export const REASON_HELP = 'only messages with this reason: expired, discarded, skipped or unhandled';

export const setAsideCommand: CommandDefinition<ListOptions & Pick<DeadLetterRequest, 'reason'>> = {
  usage: 'set-aside <queue>',
  summary: 'list the dead letters (set-aside messages), oldest first',
  details: 'The columns TO, CONVERSATION and MESSAGE are the arguments of "parley resend" and "parley erase".',
  options: [['--reason <reason>', REASON_HELP], ...listOptions],
  examples: ['set-aside inventory', 'set-aside inventory --reason expired --all --json'],
  run: ({ admin, output }, options, queue) =>
    printList(output, options, {
      key: 'messages',
      fetchPage: (page) => admin.setAside(queue, { reason: options.reason, ...page }),
      buildTable: buildDeadLetterTable,
      emptyMessage: `Queue ${queue} has no dead letters${options.reason ? ` with the reason ${options.reason}` : ''}.`,
    }),
};
