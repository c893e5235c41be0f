import type { BrokerEvent } from '../../ports/events.ts';

/** The default `report`. */
export function logErrors(event: BrokerEvent): void {
  if (event.event === 'error') console.error(`Parley failed during ${event.during}: ${event.error}`);
}
