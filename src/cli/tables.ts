import { formatCount, formatDuration } from '../protocol/admin/format.ts';
import type { ConversationRow, DeadLetterView, GroupView, MessageView, QueueView } from '../protocol/admin-api.ts';
import type { FailureView, Message } from '../protocol/responses.ts';
import type { Cell } from './output.ts';

const MAX_BODY_CHARS = 80;

export const formatAge = (seconds: number | undefined): Cell =>
  seconds === undefined ? undefined : formatDuration(seconds);
export const formatTime = (instant: string | undefined): Cell => instant?.replace(/\.\d+Z$/, 'Z');
export const truncateText = (text: string): string =>
  text.length > MAX_BODY_CHARS ? `${text.slice(0, MAX_BODY_CHARS).toWellFormed()}…` : text;
/** A raw line break in JSON is whitespace, so it is safe to replace. */
export const collapseNewlines = (body: string): string => body.replace(/[\r\n][ \t\r\n]*/g, ' ');
const summarizeBody = (body: string): string => truncateText(collapseNewlines(body.slice(0, 50 * MAX_BODY_CHARS)));

export function formatQueueState({ paused, activation, opensAt, stall }: QueueView): string {
  if (paused) return 'paused';
  if (!activation?.maxReaders) return 'not activated';
  return opensAt ? `opens ${formatTime(opensAt)}` : stall ? 'target failing' : 'activated';
}

export const buildQueueTable = (queues: QueueView[]): Cell[][] => [
  ['QUEUE', 'DEPTH', 'OLDEST', 'READERS', 'LOCKED', 'BACKING OFF', 'QUARANTINED', 'SET ASIDE', 'STATE'],
  ...queues.map((view) => [
    view.queue,
    formatCount(view.depth),
    formatAge(view.oldestSeconds),
    view.activation && `${view.readers}/${view.activation.maxReaders}`,
    view.locked,
    formatCount(view.backingOff),
    formatCount(view.quarantined),
    formatCount(view.setAside),
    formatQueueState(view),
  ]),
];

export const buildGroupTable = (groups: GroupView[]): Cell[][] => [
  ['GROUP', 'DEPTH', 'CONVERSATIONS', 'OLDEST', 'STATUS'],
  ...groups.map(({ group, depth, conversations, oldestSeconds, status, lock }) => [
    group,
    formatCount(depth),
    formatCount(conversations),
    formatAge(oldestSeconds),
    lock ? `locked until ${formatTime(lock.until)}` : status,
  ]),
];

export const formatFailureState = ({ quarantined }: FailureView): string =>
  quarantined ? 'quarantined' : 'backing off';

export const buildBlockedTable = (rows: ConversationRow[]): Cell[][] => [
  ['SERVICE', 'CONVERSATION', 'WITH', 'STATUS', 'FAILURES', 'NEXT TRY', 'LAST ERROR'],
  ...rows.map(({ service, conversation, with: oppositeService, failure }) => [
    service,
    conversation,
    oppositeService,
    failure && formatFailureState(failure),
    failure?.attempts,
    formatTime(failure?.retryAt) ?? 'now',
    failure?.error && truncateText(failure.error),
  ]),
];

export function formatMessageStatus({ status, reason, cleared }: MessageView): string {
  return reason ? `${reason}${cleared ? `, ${cleared}` : ''}` : status;
}

export const buildMessageRow = (message: Message, status: string): Cell[] => [
  formatTime(message.sentAt),
  message.from,
  message.service,
  message.conversation,
  message.sequence || undefined,
  message.type,
  status,
  summarizeBody(message.body),
];
const MESSAGE_HEADINGS = ['SENT', 'FROM', 'TO', 'CONVERSATION', 'SEQ', 'TYPE', 'STATUS', 'BODY'];

export const buildMessageTable = (messages: MessageView[]): Cell[][] => [
  MESSAGE_HEADINGS,
  ...messages.map((message) => buildMessageRow(message, formatMessageStatus(message))),
];

/** A system message has no sequence, so it is identified by its id. */
export const buildDeadLetterTable = (messages: DeadLetterView[]): Cell[][] => [
  ['SET ASIDE', 'FROM', 'TO', 'CONVERSATION', 'MESSAGE', 'TYPE', 'REASON', 'BODY'],
  ...messages.map(({ setAsideAt, from, service, conversation, sequence, id, type, reason, body }) => [
    formatTime(setAsideAt),
    from,
    service,
    conversation,
    sequence || `id:${id}`,
    type,
    reason,
    summarizeBody(body),
  ]),
];

export const formatMessageSummary = ({ sequence, type, from, body }: Message): string =>
  `${sequence ? `Message ${sequence}` : 'The notice'}, ${type} from ${from}: ${summarizeBody(body)}`;
