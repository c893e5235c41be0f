/** An event that is due within this time is scheduled directly. A later one is left to a future sweep. */
export const SCHEDULING_HORIZON_MS = 90_000;
