import { formatCount } from '../../protocol/admin/format.ts';
import type { DeadLetterRequest, DeadLetterSelector } from '../../protocol/admin-api.ts';
import { DURATION_HELP, toMs } from '../../protocol/duration.ts';
import { isProblem } from '../../protocol/errors.ts';
import type { CommandContext, CommandDefinition } from '../command-definition.ts';
import { CommandError } from '../output.ts';
import { runBulkOperation } from '../paging.ts';
import { REASON_HELP } from './queues.ts';

const MESSAGE_ARGUMENT_HELP = `Specify the receiving side and the message's sequence, as "parley set-aside" lists them.`;

function parseMessageArgument(message: string): DeadLetterSelector {
  const [, sequence, id] = /^(?:([1-9]\d{0,14})|id:(.+))$/.exec(message) ?? [];
  if ((sequence ?? id) === undefined)
    throw new CommandError(`${JSON.stringify(message)} is neither a sequence nor id:<id>. ${MESSAGE_ARGUMENT_HELP}`);
  return { sequence: Number(sequence ?? 0), id };
}

export const resendCommand: CommandDefinition<object> = {
  usage: 'resend <service> <conversation> <message>',
  summary: 'send a dead letter (a set-aside message) again',
  details: `${MESSAGE_ARGUMENT_HELP}\nIf the conversation has ended, an initiator's message is sent on a new fire-and-forget conversation, and a target's is rejected.`,
  confirms: true,
  examples: ['resend Inventory _Qx3hGm0aT1vZ8kLpt 3'],
  async run({ admin, output }, _, service, conversation, message) {
    const messageRef = parseMessageArgument(message);
    const warnings = messageRef.sequence
      ? ['Its sender may have received parley.Undelivered, and may have compensated or resent it.']
      : [];
    await output.confirm(`Send message ${message} to ${service} again?`, ...warnings);
    const sent = await admin.resend(service, conversation, messageRef);
    const statusHint = sent.sequence
      ? ` To follow it: parley status ${sent.service} ${sent.conversation} ${sent.sequence}`
      : '';
    await output.printResult(sent, `Sent again.${statusHint}`);
  },
};

interface EraseOptions extends Pick<DeadLetterRequest, 'reason'> {
  force?: boolean;
  queue?: string;
  olderThan?: string;
}

export const eraseCommand: CommandDefinition<EraseOptions> = {
  usage: 'erase [service] [conversation] [message]',
  summary: "permanently erase a conversation, a set-aside message, or all of a queue's set-aside messages",
  options: [
    ['--force', 'erase a conversation that is still open, without notifying either side'],
    ['--queue <name>', "erase this queue's set-aside messages"],
    ['--reason <reason>', REASON_HELP],
    ['--older-than <duration>', 'only messages that were set aside longer ago than this'],
  ],
  confirms: true,
  examples: [
    'erase BoxOffice order-1234',
    'erase Inventory _Qx3hGm0aT1vZ8kLpt 3',
    'erase --queue inventory --reason expired --older-than 30d',
  ],
  async run(context, options, service?: string, conversation?: string, message?: string) {
    const { queue, reason, olderThan, force } = options;
    if (queue !== undefined && service === undefined && !force) return eraseDeadLetters(context, queue, options);
    if (service === undefined || conversation === undefined || (queue ?? reason ?? olderThan) !== undefined) {
      throw new CommandError('Specify either a service and a conversation, or --queue with optional filters.');
    }
    if (message === undefined) return eraseConversation(context, service, conversation, force);
    const messageRef = parseMessageArgument(message);
    await context.output.confirm(`Permanently erase set-aside message ${message} of ${conversation}?`);
    await context.admin.eraseMessage(service, conversation, messageRef);
    await context.output.printResult({ erased: 1 }, 'Erased it.');
  },
};

async function eraseDeadLetters(
  { admin, output }: CommandContext,
  queue: string,
  { reason, olderThan = '0' }: EraseOptions,
): Promise<void> {
  if (Number.isNaN(toMs(olderThan))) throw new CommandError(`--older-than: ${DURATION_HELP}.`);
  // The cutoff is fixed first, so that messages dead-lettered after the confirmation prompt are not erased.
  const filter = { reason, before: new Date(Date.now() - toMs(olderThan)).toISOString() };
  const { messages, cursor: nextCursor } = await admin.setAside(queue, { ...filter, limit: 1000 });
  const countText = formatCount({ count: messages.length, atLeast: nextCursor !== undefined }, 'set-aside message');
  if (messages.length > 0 || nextCursor) await output.confirm(`Permanently erase ${countText} of queue ${queue}?`);
  const erasePage = (cursor?: string): ReturnType<typeof admin.eraseSetAside> =>
    admin.eraseSetAside(queue, { ...filter, cursor });
  const erased = messages.length > 0 || nextCursor ? await runBulkOperation(output, 'Erasing', erasePage) : 0;
  await output.printResult({ erased }, `Erased ${formatCount(erased, 'message')}.`);
}

async function eraseConversation(
  { admin, output }: CommandContext,
  service: string,
  conversation: string,
  force?: boolean,
): Promise<void> {
  // Dead letters can outlive their conversation, so an unknown conversation is not an error here.
  const detail = await admin.inspect(service, conversation).catch((error: unknown) => {
    if (!isProblem(error, 'unknown_conversation')) throw error;
  });
  const waitingCount = detail ? detail.side.waiting + detail.far.waiting : 0;
  const isOpen = detail && (detail.side.status !== 'closed' || waitingCount > 0);
  const warning = `It is still open, with ${formatCount(waitingCount, 'message')} waiting.`;
  if (isOpen && !force) throw new CommandError(`${warning} End both sides first, or add --force.`);
  await output.confirm(
    `Permanently erase both sides of ${conversation}, with their messages and message statuses?`,
    ...(isOpen ? [`${warning} Neither ${service} nor ${detail.side.with} will be notified.`] : []),
  );
  const records = await runBulkOperation(output, 'Erasing', async () => {
    const { records: changed, done } = await admin.erase(service, conversation, { force });
    return { changed, cursor: done ? undefined : 'more' };
  });
  await output.printResult({ records }, `Erased ${conversation}: ${formatCount(records, 'record')}.`);
}
