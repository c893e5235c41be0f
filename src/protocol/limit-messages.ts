import { createLimitError } from './errors.ts';
import type { limits } from './limits.ts';

const declaredMessages = new Set<string>();

/**
 * Returns the error message for a schema check that enforces `limit`. Use it as in
 * `.max(limits.timers, declareLimit('timers', …))`.
 * `parseInput` reports that check's failure as `limit_exceeded`, with the field's path before `description`.
 */
export function declareLimit(limit: keyof typeof limits, description: string, remedy: string): string {
  const { message } = createLimitError(limit, description, remedy);
  declaredMessages.add(message);
  return message;
}

export function isLimitMessage(message: string): boolean {
  return declaredMessages.has(message);
}
