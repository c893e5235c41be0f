/** A signal that aborts when either does. */
export const combineSignals = (a: AbortSignal, b?: AbortSignal): AbortSignal => (b ? AbortSignal.any([a, b]) : a);
