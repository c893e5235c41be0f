import { ACTIVITY_LAG_MS } from '../../protocol/admin/activity-lag.ts';
import type { MessageView } from '../../protocol/admin-api.ts';
import { DURATION_HELP, toMs } from '../../protocol/duration.ts';
import { isProblem } from '../../protocol/errors.ts';
import type { CommandContext, CommandDefinition } from '../command-definition.ts';
import { CommandError, formatTable } from '../output.ts';
import { buildMessageRow, formatMessageStatus } from '../tables.ts';
import { LeaseRenewer } from '../watch-lease.ts';

const POLL_INTERVAL_MS = 1000;
const MAX_WAITING_MESSAGES = 100;

export const tailCommand: CommandDefinition<{ for?: string }> = {
  usage: 'tail <queue>',
  summary: "follow a queue's messages, without consuming them",
  details:
    'It prints a line when a message is seen waiting, is set aside or is processed. After 5 s it prints "Following",\n' +
    'and from then on it shows every processed message. For that, the broker retains each one for 2 minutes.',
  options: [['--for <duration>', 'stop this long after "Following"']],
  examples: ['tail inventory', 'tail inventory --for 5m --json'],
  async run(context, options, queue) {
    const { output } = context;
    const { now, sleep } = output.streams;
    const durationMs = options.for === undefined ? Infinity : toMs(options.for);
    if (Number.isNaN(durationMs)) throw new CommandError(`--for: ${DURATION_HELP}.`);
    const lease = new LeaseRenewer(context, queue);
    const printChanges = await createPoller(context, queue, () => lease.maintain());
    // The last poll is late enough for `activity` to include the end of the duration.
    const stopAt = (await lease.renew()) + durationMs + ACTIVITY_LAG_MS;

    for (; output.isOpen; await sleep(POLL_INTERVAL_MS)) {
      const isLastPoll = now() >= stopAt;
      try {
        await printChanges();
      } catch (error) {
        if (isLastPoll || !isProblem(error, 'unavailable', 'busy')) throw error;
        output.printNote(`${error.message} Retrying.`);
      }
      if (isLastPoll) return;
    }
  },
};

/** Returns a function that prints what has changed on `queue` since its last call. It calls `beforePage` for each page. */
async function createPoller(
  { admin, output }: CommandContext,
  queue: string,
  beforePage: () => Promise<void>,
): Promise<() => Promise<void>> {
  const printMessages = (messages: MessageView[]): Promise<void> =>
    output.printResults(
      messages,
      formatTable(messages.map((message) => buildMessageRow(message, formatMessageStatus(message)))),
    );
  let { cursor } = await admin.activity(queue);
  let printedStatusById = new Map<string, string>();
  return async () => {
    const { messages } = await admin.peek(queue, { limit: MAX_WAITING_MESSAGES });
    await printMessages(messages.filter(({ id, status }) => printedStatusById.get(id) !== status));
    printedStatusById = new Map(messages.map(({ id, status }) => [id, status]));
    for (let hasMore = true; hasMore && output.isOpen;) {
      await beforePage();
      const page = await admin.activity(queue, { cursor });
      await printMessages(page.messages);
      ({ cursor, more: hasMore } = page);
    }
  };
}
