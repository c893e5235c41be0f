import { createLimitError, type ParleyError } from './errors.ts';
import { ITEMS_PER_CONVERSATION, limits } from './limits.ts';
import type { Action } from './requests.ts';

/** What counts towards the limits of one transaction or commit. A missing field counts as 0. */
export interface TransactionSize {
  conversations?: number;
  /** Unhandled messages and the user's own writes. */
  otherItems?: number;
  messages?: number;
  moves?: number;
  bodyBytes?: number;
}

export function measureActions(actions: readonly Action[]): { messages: number; moves: number; bodyBytes: number } {
  const size = { messages: 0, moves: 0, bodyBytes: 0 };
  for (const { begin, send, move } of actions) {
    if (move) size.moves++;
    for (const { body = '' } of (begin ?? send)?.messages ?? []) {
      size.messages++;
      size.bodyBytes += Buffer.byteLength(body);
    }
  }
  return size;
}

/** Returns the error for the first limit that `size` exceeds. The broker and the client library both use it. */
export function findExceededLimit(size: TransactionSize): ParleyError | undefined {
  const { conversations = 0, otherItems = 0, messages = 0, moves = 0, bodyBytes = 0 } = size;
  const items = conversations * ITEMS_PER_CONVERSATION + otherItems;
  const remedy = 'Split it into several transactions.';
  if (conversations > limits.conversationsPerTransaction) {
    return createLimitError(
      'conversationsPerTransaction',
      `The transaction touches ${conversations} conversations`,
      remedy,
    );
  }
  if (items > limits.itemsPerTransaction) return createItemLimitError(items);
  if (messages > limits.messagesPerTransaction) {
    return createLimitError('messagesPerTransaction', `The transaction sends ${messages} messages`, remedy);
  }
  if (moves > limits.movesPerTransaction)
    return createLimitError('movesPerTransaction', `The transaction has ${moves} moves`, remedy);
  if (bodyBytes > limits.requestBytes) {
    return createLimitError('requestBytes', `The request holds ${bodyBytes} bytes`, 'Send less at a time.');
  }
  return undefined;
}

export function assertWithinLimits(size: TransactionSize): void {
  const error = findExceededLimit(size);
  if (error) throw error;
}

export function createItemLimitError(items: number): ParleyError {
  const remedy = `Each conversation counts ${ITEMS_PER_CONVERSATION}, and each unhandled message or write of your own 1. Split it into several transactions.`;
  return createLimitError('itemsPerTransaction', `The transaction counts as ${items} items`, remedy);
}
