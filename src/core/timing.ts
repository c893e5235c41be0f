const SECOND_MS = 1000;
const MINUTE_MS = 60 * SECOND_MS;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** The broker's fixed intervals, in ms. */
export const timing = {
  /** The maximum difference between two clocks. An expired lock is revoked only this much later. */
  maxClockSkewMs: SECOND_MS,
  defaultLockMs: MINUTE_MS,
  /** Longer than any activated reader's lock. A lock above this is deindexed when it is acquired. */
  longLockMs: 15 * MINUTE_MS,
  /** Lambda's start-up is not part of a function's timeout. */
  coldStartMs: 10 * SECOND_MS,
  /** Added to the target's timeout in a pushed batch's lock, for the cold start and the commit. */
  pushLockMarginMs: 15 * SECOND_MS,
  /** How long the sweep leaves post-commit tasks to the process that committed. */
  recoveryDelayMs: MINUTE_MS,
  quarantineRetryMs: 15 * MINUTE_MS,
  /** How long a reply stays reserved for a caller that has stopped polling. It is twice the longest poll. */
  reservationMs: 40 * SECOND_MS,
  idempotencyTtlMs: 7 * DAY_MS,
  commitIdempotencyTtlMs: DAY_MS,
  keepStatusMs: 30 * DAY_MS,
  /** How long a closed routed conversation is kept at least, so that a delayed first batch cannot begin it again. */
  minRoutedRetentionMs: DAY_MS,
  /** A polling peer counts as unavailable after this long without a call. */
  peerSilenceMs: 3 * MINUTE_MS,
  /** How long one `watch` call makes a queue retain consumed segments, and how long each is then kept. */
  watchLeaseMs: MINUTE_MS,
  watchRetentionMs: 2 * MINUTE_MS,
  /** Above Lambda's maximum timeout, so that a blob is never deleted while its writer is running. */
  uploadTimeoutMs: 20 * MINUTE_MS,
} as const;

/** 1 s, doubling to 5 minutes. */
export function getBackoffMs(failureCount: number): number {
  return Math.min(SECOND_MS * 2 ** (failureCount - 1), 5 * MINUTE_MS);
}

let lastMs = Number.NaN;
let lastText = '';

/** Caches the last result, since the messages of one send have the same time. */
export function toIsoTime(ms: number): string {
  if (ms !== lastMs) lastText = new Date(ms).toISOString();
  lastMs = ms;
  return lastText;
}
