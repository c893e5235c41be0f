import { formatCount, formatDuration } from '../../protocol/admin/format.ts';
import type { ConversationDetail, EndpointView } from '../../protocol/admin-api.ts';
import type { CommandDefinition } from '../command-definition.ts';
import { parseNonNegativeInteger } from '../option-parsers.ts';
import { type Cell, CommandError, formatTable } from '../output.ts';
import { type ListOptions, listOptions, printList } from '../paging.ts';
import { buildMessageTable, formatFailureState, formatMessageSummary, formatTime } from '../tables.ts';
import { printQueues } from './queues.ts';

const SIDE_ROWS: [string, (side: EndpointView) => Cell][] = [
  ['Service', ({ service, role }) => `${service} (${role})`],
  ['Conversation', (side) => side.conversation],
  ['Status', ({ status, failure }) => (failure ? `${status}, ${formatFailureState(failure)}` : status)],
  ['Queue', (side) => side.queue],
  ['Group', (side) => side.group],
  ['Sent', (side) => side.sent],
  ['Read', (side) => side.read],
  ['Waiting', (side) => side.waiting],
  ['Open requests', (side) => side.openRequests.join(', ') || undefined],
  ['Locked until', (side) => formatTime(side.lock?.until)],
];

function formatConversation({ side, far }: ConversationDetail): string[] {
  const lifetime = side.expiresAt ? `, lifetime until ${formatTime(side.expiresAt)}` : '';
  return [
    `Contract ${side.contract}, priority ${side.priority}, begun ${formatTime(side.begunAt)}${lifetime}`,
    '',
    ...formatTable(SIDE_ROWS.map(([heading, getCell]) => [heading, getCell(side), getCell(far)])),
    ...[side, far].flatMap(formatTimersAndFailure),
  ];
}

function formatTimersAndFailure({ service, timers, failure, blocking }: EndpointView): string[] {
  const lines = timers.map(({ name, at }) => `Timer ${name ?? '(unnamed)'} of ${service}: ${formatTime(at)}`);
  if (failure) {
    lines.push(
      `${service} has had ${formatCount(failure.attempts, 'failure')}. Next retry: ${formatTime(failure.retryAt) ?? 'now'}`,
    );
    if (blocking) lines.push(`  ${formatMessageSummary(blocking)}`);
    lines.push(...(failure.error?.split(/\r?\n/) ?? []).map((line) => `  | ${line}`));
  }
  return lines.length > 0 ? ['', ...lines] : [];
}

export const showCommand: CommandDefinition<object> = {
  usage: 'show <service> <conversation>',
  summary: 'show both sides of a conversation, what blocks it, and its latest messages',
  examples: ['show BoxOffice order-1234'],
  async run({ admin, output }, _, service, conversation) {
    const [detail, { messages, cursor }] = await Promise.all([
      admin.inspect(service, conversation),
      admin.history(service, conversation, { recent: true, limit: 40 }),
    ]);
    const table = messages.length > 0 ? ['', ...formatTable(buildMessageTable(messages))] : [];
    await output.printResult({ ...detail, messages }, ...formatConversation(detail), ...table);
    if (cursor) output.printNote(`There are more: parley history ${service} ${conversation} --all`);
  },
};

export const historyCommand: CommandDefinition<ListOptions> = {
  usage: 'history <service> <conversation>',
  summary: "list a conversation's waiting, retained and set-aside messages, in both directions",
  details: 'A processed message is kept only if its queue has a retention.',
  options: listOptions,
  examples: ['history BoxOffice order-1234', 'history BoxOffice order-1234 --all --json'],
  run: ({ admin, output }, options, service, conversation) =>
    printList(output, options, {
      key: 'messages',
      fetchPage: (page) => admin.history(service, conversation, page),
      buildTable: buildMessageTable,
      emptyMessage: 'Nothing is waiting, retained or set aside.',
    }),
};

export const statusCommand: CommandDefinition<object> = {
  usage: 'status [service] [conversation] [sequence]',
  summary: 'show the status of a sent message; with no arguments, list the queues',
  details: 'Specify the sending side. The sequence defaults to the last message sent.',
  examples: ['status', 'status BoxOffice order-1234', 'status BoxOffice order-1234 3'],
  async run(context, _, service?: string, conversation?: string, sequenceArgument?: string) {
    const { api, output } = context;
    if (service === undefined) return printQueues(context);
    if (conversation === undefined)
      throw new CommandError(`The conversation argument is missing. For a queue, use: parley queues ${service}`);
    const sequence =
      sequenceArgument === undefined
        ? (await api.conversation(service, conversation)).sent
        : parseNonNegativeInteger(sequenceArgument);
    if (sequenceArgument === undefined && sequence === 0)
      throw new CommandError(`${service} has sent nothing on ${conversation}.`);
    const response = await api.status(service, conversation, sequence);
    const detail = response.error ?? (response.reason !== response.status && response.reason);
    await output.printResult(
      { sequence, ...response },
      `Message ${sequence}: ${response.status}${detail ? ` (${detail})` : ''}`,
    );
  },
};

export const peersCommand: CommandDefinition<object> = {
  usage: 'peers',
  summary: 'list the peer brokers, with the backlog for each',
  examples: ['peers'],
  run: ({ admin, output }) =>
    printList(
      output,
      { all: true },
      {
        key: 'peers',
        fetchPage: () => admin.peers(),
        buildTable: (peerViews) => [
          ['PEER', 'URL', 'WAITING', 'OLDEST', 'LAST CONTACT', 'STATE'],
          ...peerViews.map(({ name, url, backlog, lastContactAt, failure, drain, retired }) => [
            name,
            url,
            formatCount({ count: backlog.messages, atLeast: backlog.more }),
            backlog.oldestAt && formatDuration((Date.now() - Date.parse(backlog.oldestAt)) / 1000),
            formatTime(lastContactAt),
            failure
              ? `down since ${formatTime(failure.since)}: ${failure.error}`
              : retired
                ? 'retired'
                : drain
                  ? 'draining'
                  : 'in use',
          ]),
        ],
        emptyMessage: 'The catalog defines no peers.',
      },
    ),
};
