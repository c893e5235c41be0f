import { randomUUID } from 'node:crypto';
import { type Clock, sleep } from '../../util/sleep.ts';

/** The library's source of time and of random ids. The simulation replaces it. */
export interface Runtime extends Clock {
  newId(): string;
}

export const systemRuntime: Runtime = { now: () => performance.now(), sleep, newId: () => randomUUID() };
