/** How far `activity` lags the current time, to allow for a write to complete and reach the index. */
export const ACTIVITY_LAG_MS = 2000;
