import { formatCount } from '../../protocol/admin/format.ts';
import type { DeadLetterView, EndpointView } from '../../protocol/admin-api.ts';
import type { Message } from '../../protocol/responses.ts';
import { api } from './api.ts';
import type { Action } from './components/actions.tsx';

// The operator's actions, with their confirmation and result messages.

const formatMessageName = ({ type, sequence }: Message): string => (sequence > 0 ? `${type} #${sequence}` : type);

export const createPauseAction = (queue: string): Action => ({
  label: 'Pause',
  confirm: {
    question: `Pause ${queue}?`,
    consequence: 'Nothing is delivered until it is resumed. Sends still succeed.',
  },
  run: () => api.pause(queue).then(() => `Paused ${queue}.`),
});

export const createResumeAction = (queue: string): Action => ({
  label: 'Resume',
  run: () => api.resume(queue).then(() => `Resumed ${queue}.`),
});

export const createRetryAction = ({ service, conversation }: { service: string; conversation: string }): Action => ({
  label: 'Retry',
  run: () => api.retry(service, conversation).then(() => `Retrying ${conversation} now.`),
});

export const createRetryAllAction = (queue: string): Action => ({
  label: 'Retry all',
  async run() {
    let changedCount = 0;
    let cursor: string | undefined;
    do {
      const response = await api.retryAll(queue, { cursor });
      changedCount += response.changed;
      cursor = response.cursor;
    } while (cursor !== undefined);
    return `Retrying ${formatCount(changedCount, 'conversation')} now.`;
  },
});

export const createSkipAction = (message: Message): Action => ({
  label: 'Skip',
  confirm: {
    question: `Skip ${formatMessageName(message)}?`,
    consequence: `${message.service} will not process it. It is set aside with its body, and the conversation continues.`,
    isDestructive: true,
  },
  // Skips by id, so that a different message that has started to fail in the meantime is not skipped.
  run: () =>
    api
      .skip(message.service, message.conversation, { id: message.id })
      .then(() => `Skipped ${formatMessageName(message)}.`),
});

export const createEndAction = (side: EndpointView): Action => ({
  label: 'End',
  confirm: {
    question: `End ${side.service}'s side of ${side.conversation}?`,
    consequence: `${side.service}'s unread messages are set aside, and ${side.with} is notified. This cannot be undone.`,
    isDestructive: true,
    inputLabel: 'To end it with an error, describe the error',
  },
  async run(description) {
    const error = description ? { code: 'ended_by_operator', description } : undefined;
    await api.end(side.service, side.conversation, { error });
    return `Ended ${side.service}'s side of ${side.conversation}.`;
  },
});

export const createResendAction = (message: DeadLetterView): Action => ({
  label: 'Resend',
  confirm: {
    question: `Send ${formatMessageName(message)} to ${message.service} again?`,
    consequence: `${message.from} may already have acted on the notification that it was not delivered.`,
  },
  async run() {
    const { service, conversation, sequence, id } = message;
    const copy = await api.resend(service, conversation, { sequence, id });
    return `Sent ${formatMessageName(message)} again, in ${copy.service}'s conversation ${copy.conversation}.`;
  },
});

export const createEraseAction = (message: DeadLetterView): Action => ({
  label: 'Erase',
  confirm: {
    question: `Erase ${formatMessageName(message)}?`,
    consequence: 'Its body is deleted permanently, so it cannot be resent.',
    isDestructive: true,
  },
  async run() {
    const { service, conversation, sequence, id } = message;
    await api.eraseMessage(service, conversation, { sequence, id });
    return `Erased ${formatMessageName(message)}.`;
  },
});
