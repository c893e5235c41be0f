export const MIN_POLL_INTERVAL_MS = 25;
export const MAX_POLL_INTERVAL_MS = 1000;

/**
 * The delay before the next poll, `idleMs` after the last activity. Each delay doubles the idle time, up to the
 * maximum.
 */
export const getPollIntervalMs = (idleMs: number): number =>
  Math.min(Math.max(idleMs, MIN_POLL_INTERVAL_MS), MAX_POLL_INTERVAL_MS);
