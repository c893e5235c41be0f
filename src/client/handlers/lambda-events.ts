import type { PullEvent } from '../../protocol/activation.ts';
import { parseExact, stringifyExact } from '../../protocol/exact-json.ts';
import { MAX_LAMBDA_RESPONSE_BYTES } from '../../protocol/limits.ts';
import { compressText, decompressText } from '../../protocol/raw-gzip.ts';
import type { Decision } from '../../protocol/requests.ts';
import type { Batch, Message } from '../../protocol/responses.ts';

/** A batch after Lambda's runtime has parsed it. Where that would change a value, its exact text comes too. */
export interface PushEvent extends Partial<Omit<Batch, 'state' | 'messages'>> {
  state?: unknown;
  messages?: (Omit<Message, 'body'> & { body: unknown })[];
  raw?: string;
  /** `raw` was omitted, since the event would exceed Lambda's payload limit. */
  rawOmitted?: boolean;
  /** The exact text as base64 of gzip. It is the only field of the event that follows a `sendRaw` response. */
  rawGzip?: string;
}

export function isPullEvent(event: unknown): event is PullEvent {
  return typeof (event as Partial<PullEvent> | undefined)?.timeoutSeconds === 'number';
}

export function parsePushEvent(event: PushEvent | undefined): Batch {
  if (event?.raw !== undefined) return parseExact(event.raw) as Batch;
  if (event?.rawGzip !== undefined) return parseExact(decompressText(event.rawGzip)) as Batch;
  if (!Array.isArray(event?.messages)) {
    throw new TypeError('This event did not come from Parley. Connect the function with broker.activate(...).');
  }
  const messages = event.messages.map((message) => ({ ...message, body: JSON.stringify(message.body ?? null) }));
  return { ...event, state: JSON.stringify(event.state ?? null), messages } as Batch;
}

/** Returns the decision as exact JSON text, since Lambda's runtime would not preserve the text of bodies and state. */
export function serializeDecision(decision: Decision): string | object {
  const text = stringifyExact(decision);
  // Lambda's runtime serializes the text as a JSON string, which can double its size.
  return Buffer.byteLength(text) * 2 < MAX_LAMBDA_RESPONSE_BYTES - 2 ? text : { rawGzip: compressText(text) };
}

/** How much of a function's time is kept for the commit. */
export const getReserveMs = (totalMs: number): number => Math.min(2000, totalMs / 5);

/**
 * Returns a predicate that is true when too little time remains for another step and the commit. It estimates a step's
 * duration as the longest interval between its own calls.
 */
export function createDeadlineCheck(
  getRemainingMs: () => number,
  getTime = (): number => performance.now(),
): () => boolean {
  const reserveMs = getReserveMs(getRemainingMs());
  let lastCheckedAt = getTime();
  let slowestStepMs = 0;
  return () => {
    const now = getTime();
    slowestStepMs = Math.max(slowestStepMs, now - lastCheckedAt);
    lastCheckedAt = now;
    return getRemainingMs() <= reserveMs + 2 * slowestStepMs;
  };
}
