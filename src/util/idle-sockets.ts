const MAX_IDLE_MS = 4000;

/**
 * Whether a connection that was last used at `lastUsedAt` (epoch ms) must not be reused. Lambda drops the idle
 * connections of a frozen function, in which no timer runs and no close is seen, so only the wall clock can tell.
 */
export const isIdleTooLong = (lastUsedAt: number): boolean => Date.now() - lastUsedAt > MAX_IDLE_MS;
