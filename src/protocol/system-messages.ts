export type DeadLetterReason = 'expired' | 'discarded' | 'skipped' | 'unhandled';

/** The body of each type of system message, which is a message that the broker generates. */
export interface SystemMessageBodies {
  'parley.End': Record<string, never>;
  /** The broker's own codes are `lifetime_expired` and `poison_message`. */
  'parley.Error': { code: string | number; description: string };
  /** `name` is null for the unnamed timer. */
  'parley.Timer': { name: string | null };
  'parley.ReplyTimeout': { about: number };
  'parley.Undelivered': { about: number; reason: DeadLetterReason; type: string; body?: unknown };
}

export type SystemMessageType = keyof SystemMessageBodies;

export function isSystemMessageType(type: string): type is SystemMessageType {
  return type.startsWith('parley.');
}

/** True for the types after which no message from the opposite endpoint arrives. */
export function isFinalMessageType(type: string): boolean {
  return type === 'parley.End' || type === 'parley.Error';
}

/** Returns the sequence of the request that a reply or a system message refers to. `body` is JSON text. */
export function getRequestSequence({
  type,
  replyTo,
  respondsTo,
  body,
}: {
  type: string;
  replyTo?: number;
  respondsTo?: number;
  body: string;
}): number | undefined {
  if (!isSystemMessageType(type)) return replyTo ?? respondsTo;
  // `about` is always the first key, and the rest of the body can be megabytes long.
  const about = /^\{"about":(\d+)/.exec(body)?.[1];
  return about === undefined ? undefined : Number(about);
}
