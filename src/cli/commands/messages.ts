import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { formatCount } from '../../protocol/admin/format.ts';
import { isProblem, quoteText } from '../../protocol/errors.ts';
import type { JsonText } from '../../protocol/fields.ts';
import type { Action, BeginRequest, OutgoingMessage, ReceiveRequest } from '../../protocol/requests.ts';
import type { Batch } from '../../protocol/responses.ts';
import type { CommandDefinition } from '../command-definition.ts';
import { parseNonNegativeInteger } from '../option-parsers.ts';
import { CommandError, exitCodes, type Output } from '../output.ts';
import { collapseNewlines } from '../tables.ts';

/** Long enough for a user to read the messages and confirm. */
const LOCK_DURATION = '5m';

interface SendOptions extends Partial<Omit<BeginRequest, 'messages'>>, Omit<OutgoingMessage, 'body'> {
  file?: string;
  text?: boolean;
  binary?: boolean;
  key?: string;
}

export const sendCommand: CommandDefinition<SendOptions> = {
  usage: 'send <service> [body]',
  summary: 'send a message as a service, on a new conversation (--to) or an open one',
  details: 'The body is JSON unless --text or --binary is set. Omit it for an empty type.',
  options: [
    ['--to <service>', 'begin a conversation with this service'],
    ['--conversation <handle>', 'the conversation; with --to, the handle to assign to it'],
    ['--type <name>', 'the message type, if this side has several'],
    ['--reply-to <sequence>', 'the sequence of the request that it replies to', parseNonNegativeInteger],
    ['--file <path>', 'read the body from a file, or with "-" from standard input'],
    ['--text', 'the body is text or XML'],
    ['--binary', 'the body is bytes'],
    ['--contract <name>', 'with --to: the contract, if the target accepts several'],
    ['--group <name>', "with --to: this side's group"],
    ['--target-group <name>', "with --to: the target's group"],
    ['--priority <1-10>', 'with --to: the priority', parseNonNegativeInteger],
    ['--lifetime <duration>', 'with --to: how long the conversation may last'],
    ['--end', 'with --to: fire and forget'],
    ['--key <key>', 'an idempotency key, so that repeating the command sends no duplicate'],
  ],
  examples: [
    `send BoxOffice --to Inventory --target-group concert-42 --type RequestSeats '{"seats": 4}'`,
    'send BoxOffice --conversation order-1234 --type Invoice --text --file invoice.xml',
  ],
  async run({ api, output }, options, service, bodyArgument?: string) {
    const { type, replyTo, key = randomUUID() } = options;
    const action = buildAction(options, [{ type, replyTo, body: await readBody(output, options, bodyArgument) }]);
    const { results } = await api
      .transact(service, { actions: [action] }, { idempotencyKey: key })
      .catch((error: unknown) => {
        if (!isProblem(error) || !error.mayHaveApplied) throw error;
        throw error.with({
          message: `${error.message} The message may have been sent: repeat the command with --key ${quoteText(key)}.`,
        });
      });
    const { conversation = options.conversation, sent } = results[0] ?? {};
    const sequence = sent?.[0]?.sequence;
    await output.printResult(
      { service, conversation, sequence },
      `Sent message ${sequence} on conversation ${conversation}.`,
    );
  },
};

function buildAction(options: SendOptions, messages: OutgoingMessage[]): Action {
  const { to, conversation, contract, group, targetGroup, priority, lifetime, end } = options;
  const beginOptions = { contract, group, targetGroup, priority, lifetime, end };
  if (to !== undefined) return { begin: { to, conversation, ...beginOptions, messages } };
  if (conversation === undefined)
    throw new CommandError('Specify --to to begin a conversation, or --conversation to continue one.');
  const [invalidOption] = Object.entries(beginOptions).find(([, value]) => value !== undefined) ?? [];
  if (invalidOption)
    throw new CommandError(`--${invalidOption.replace('G', '-g')} is for a new conversation, so it needs --to.`);
  return { send: { conversation, messages } };
}

async function readBody(
  output: Output,
  { file, text, binary }: SendOptions,
  bodyArgument?: string,
): Promise<JsonText | undefined> {
  if (file !== undefined && bodyArgument !== undefined) throw new CommandError('Specify a body or --file, not both.');
  if (text && binary) throw new CommandError('Specify --text or --binary, not both.');
  const content =
    file === undefined ? bodyArgument : await (file === '-' ? output.streams.readInput() : readFile(file));
  if (content === undefined) return undefined;
  if (binary) return JSON.stringify(Buffer.from(content).toString('base64'));
  const decoded = typeof content === 'string' ? content : await decodeText(content);
  return text ? JSON.stringify(decoded) : decoded.trim();
}

async function decodeText(bytes: Uint8Array): Promise<string> {
  const { getBOMEncoding } = await import('@exodus/bytes/encoding-lite.js');
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new CommandError('The body is not UTF-8 text. Save it as UTF-8, or add --binary.');
  }
}

export const receiveCommand: CommandDefinition<Omit<ReceiveRequest, 'lockFor'>> = {
  usage: 'receive <queue>',
  summary: 'receive messages from a queue, print them, and commit them as processed',
  details: `Unless you confirm, they are released. To read without locking, use "peek". If none arrive, the exit code is ${exitCodes.noMessages}.`,
  options: [
    ['--max <count>', 'receive up to this many from one group (default: 1)', parseNonNegativeInteger],
    ['--wait <duration>', 'wait up to this long for one, at most 20s'],
    ['--group <name>', 'only from this group'],
    ['--conversation <handle>', 'only from this conversation'],
    ['--service <name>', 'the service that owns the handle, if several services share the queue'],
  ],
  confirms: true,
  examples: ['receive BoxOffice --wait 10s', 'receive BoxOffice --conversation order-1234 --max 100 --yes --json'],
  async run({ api, output }, { max, wait, group, conversation, service }, queue) {
    const batch = await api.receive(queue, { max, wait, group, conversation, service, lockFor: LOCK_DURATION });
    if (!batch) {
      output.printNote('No messages were received.');
      return output.streams.exit(exitCodes.noMessages);
    }
    const { lock, messages } = batch;
    try {
      await output.printResults(messages, formatBatch(batch));
      if (!output.isOpen) throw new CommandError('The messages could not be printed, so they were released.');
      await output.confirm(
        `Commit ${formatCount(messages.length, 'message')} as processed, so that no handler receives ${messages.length === 1 ? 'it' : 'them'}?`,
      );
    } catch (error) {
      await api.rollback(queue, { lock });
      throw error;
    }
    await api.commit(queue, { lock });
    if (!output.json) output.printNote(`Committed ${formatCount(messages.length, 'message')}.`);
  },
};

function formatBatch({ group, state, messages }: Batch): string[] {
  return [
    `Group ${quoteText(group)}, state ${collapseNewlines(state)}`,
    ...messages.flatMap(({ type, sequence, from, service, conversation, body }) => [
      `${type} ${sequence ? `${sequence} ` : ''}from ${from} to ${service} on ${conversation}`,
      `  ${collapseNewlines(body)}`,
    ]),
  ];
}
