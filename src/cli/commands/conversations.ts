import { randomUUID } from 'node:crypto';
import { formatCount } from '../../protocol/admin/format.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { CommandDefinition } from '../command-definition.ts';
import { CommandError } from '../output.ts';
import { runBulkOperation } from '../paging.ts';
import { formatMessageSummary, truncateText } from '../tables.ts';
import { type BlockedOptions, blockedOptions, toBlockedFilter } from './queues.ts';

export const retryCommand: CommandDefinition<BlockedOptions & { queue?: string }> = {
  usage: 'retry [service] [conversation]',
  summary: "retry a blocked conversation now, or all of a queue's that match the filters",
  options: [['--queue <name>', 'retry all blocked conversations of this queue'], ...blockedOptions],
  examples: [
    'retry Inventory _Qx3hGm0aT1vZ8kLpt',
    'retry --queue inventory',
    'retry --queue inventory --error "timed out"',
  ],
  async run({ admin, output }, options, service?: string, conversation?: string) {
    const { queue } = options;
    const filter = toBlockedFilter(options);
    if (queue !== undefined && service === undefined) {
      const retried = await runBulkOperation(output, 'Retrying', (cursor) =>
        admin.retryAll(queue, { ...filter, cursor }),
      );
      return output.printResult({ retried }, `Retried ${formatCount(retried, 'conversation')}.`);
    }
    if (
      service === undefined ||
      conversation === undefined ||
      [queue, ...Object.values(filter)].some((value) => value !== undefined)
    ) {
      throw new CommandError('Specify either a service and a conversation, or --queue with optional filters.');
    }
    await admin.retry(service, conversation);
    await output.printResult({ retried: 1 }, `Retried ${conversation}.`);
  },
};

export const skipCommand: CommandDefinition<object> = {
  usage: 'skip <service> <conversation>',
  summary: 'dead-letter (set aside) the message that blocks a conversation, so that later messages are delivered',
  confirms: true,
  examples: ['skip Inventory _Qx3hGm0aT1vZ8kLpt'],
  async run({ admin, output }, _, service, conversation) {
    const { side, far } = await admin.inspect(service, conversation);
    const { blocking, failure } = side;
    if (!blocking) {
      const oppositeHint = far.failure ? ` The other side is: parley skip ${far.service} ${far.conversation}` : '';
      throw new ParleyError(
        'not_blocked',
        `Conversation ${quoteText(conversation)} of ${service} is not failing on any message.${oppositeHint}`,
      );
    }
    const question = blocking.sequence ? `Set it aside, and notify ${side.with}?` : 'Set it aside?';
    await output.confirm(
      question,
      formatMessageSummary(blocking),
      ...(failure?.error ? [`Last error: ${truncateText(failure.error)}`] : []),
    );
    const { id, sequence } = blocking;
    await admin.skip(service, conversation, { id });
    await output.printResult(
      { id, sequence },
      `Skipped it. To send it again: parley resend ${service} ${conversation} ${sequence || `id:${id}`}`,
    );
  },
};

export const endCommand: CommandDefinition<{ error?: string; code?: string }> = {
  usage: 'end <service> <conversation>',
  summary: 'end one side of a conversation, as its service would',
  options: [
    ['--error <description>', 'send parley.Error to the other side instead of parley.End'],
    ['--code <code>', "the error's code (default: ended_by_operator)"],
  ],
  confirms: true,
  examples: ['end BoxOffice order-1234', 'end BoxOffice order-1234 --error "The concert was cancelled." --yes'],
  async run({ admin, output }, { error: description, code }, service, conversation) {
    const { side } = await admin.inspect(service, conversation);
    const warnings =
      side.waiting > 0 ? [`It has ${formatCount(side.waiting, 'unread message')}, which will be set aside.`] : [];
    await output.confirm(`End ${service}'s side of ${conversation}, and notify ${side.with}?`, ...warnings);
    const error =
      (description ?? code) === undefined
        ? undefined
        : { code: code ?? 'ended_by_operator', description: description ?? '' };
    await admin.end(service, conversation, { error });
    await output.printResult({ service, conversation }, `Ended ${service}'s side of ${conversation}.`);
  },
};

export const moveCommand: CommandDefinition<object> = {
  usage: 'move <service> <conversation> <group>',
  summary: 'move one side of a conversation to another group',
  confirms: true,
  examples: ['move Reports _Qx3hGm0aT1vZ8kLpt office-7'],
  async run({ api, output }, _, service, conversation, group) {
    const current = await api.conversation(service, conversation);
    const warning = `The state of group ${quoteText(current.group)} is not moved. A private group's state is deleted when its last conversation leaves.`;
    await output.confirm(`Move ${conversation} to ${quoteText(group)}?`, warning);
    await api.transact(service, { actions: [{ move: { conversation, group } }] }, { idempotencyKey: randomUUID() });
    await output.printResult({ service, conversation, group }, `Moved ${conversation} to ${quoteText(group)}.`);
  },
};
