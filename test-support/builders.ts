// Builders for messages to send, and for the system messages that a test expects to receive.
import type { OutgoingMessage } from '../src/protocol/requests.ts';
import type { DeadLetterReason } from '../src/protocol/system-messages.ts';

/** Builds one message per body. It has no `type`, so the sender's side of the contract must have only one. */
export function buildMessages(...bodies: unknown[]): OutgoingMessage[] {
  return bodies.map((body) => ({ body: JSON.stringify(body) }));
}

/** Builds a `messages` array that holds one message of `type`. */
export function buildTypedMessage(type: string, body?: unknown, replyTo?: number): OutgoingMessage[] {
  return [{ type, body: JSON.stringify(body), replyTo }];
}

export const END_MESSAGE = { type: 'parley.End', sequence: 0 };

export function buildErrorMessage(code: string | number) {
  return { type: 'parley.Error', sequence: 0, body: { code } };
}

export function buildTimerMessage(name: string | null) {
  return { type: 'parley.Timer', sequence: 0, body: { name } };
}

export function buildUndeliveredMessage(about: number, reason: DeadLetterReason, body: unknown) {
  return { type: 'parley.Undelivered', sequence: 0, body: { about, reason, body } };
}
