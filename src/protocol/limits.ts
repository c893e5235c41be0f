/** The limits on one request. Exceeding one is rejected with `limit_exceeded` and the limit's name. */
export const limits = {
  requestBytes: 4 * 1024 * 1024,
  /** A commit holds bodies up to `requestBytes`, and has room for its state and its actions besides. */
  commitBytes: 4 * 1024 * 1024 + 128 * 1024,
  messagesPerCall: 1000,
  conversationsPerTransaction: 32,
  /** Bounded because the transaction's idempotency record lists every message. */
  messagesPerTransaction: 32_000,
  movesPerTransaction: 32,
  /** Each conversation counts 3; each unhandled message, and each of the user's own writes, counts 1. */
  itemsPerTransaction: 96,
  stateBytes: 64 * 1024,
  openRequests: 1000,
  /** Disjoint ranges of replies that `request` has consumed while earlier messages are still unread. */
  takenRanges: 1000,
  timers: 100,
  jsonDepth: 100,
  /** Contracts, message types, groups, timers and idempotency keys, in Unicode code points. */
  nameLength: 256,
  descriptionLength: 3000,
  waitSeconds: 20,
  lockSeconds: 12 * 60 * 60,
} as const;

/** The number of items that each conversation counts towards `itemsPerTransaction`. */
export const ITEMS_PER_CONVERSATION = 3;

export const MAX_LAMBDA_RESPONSE_BYTES = 6 * 1024 * 1024;

/** The default and the maximum of the catalog's `dueShards`: the number of partitions of the due index. */
export const DEFAULT_DUE_SHARDS = 4;
export const MAX_DUE_SHARDS = 32;
