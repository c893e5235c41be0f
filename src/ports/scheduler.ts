import type { Key } from './store.ts';

/** What the scheduler passes to `broker.handleScheduledEvent`. Plain JSON; losing or duplicating one is safe. */
export type ScheduledEvent = { record: Key } | { queue: string } | { peer: string } | { recovery: string };
