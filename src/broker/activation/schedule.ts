import { findNextWindowStart } from '../../catalog/schedule.ts';
import { getWindowEnd } from '../../core/activation/slots.ts';
import type { Monitor } from '../../core/records/activation-types.ts';
import type { Schedule } from '../../protocol/activation.ts';
import { MAX_DURATION_MS, toMs } from '../../protocol/duration.ts';

type ScheduleWindow = NonNullable<Monitor['window']>;

function getWindowAfter(schedule: Schedule, time: number): ScheduleWindow {
  return {
    scheduleJson: JSON.stringify(schedule),
    opensAt: findNextWindowStart(schedule, time) ?? time + MAX_DURATION_MS,
  };
}

/**
 * The current schedule window, or else the next. A missed window is still current until its `for` duration has passed.
 */
export function getCurrentWindow(schedule: Schedule, { window }: Monitor, now: number): ScheduleWindow {
  if (window?.scheduleJson !== JSON.stringify(schedule)) return getWindowAfter(schedule, now);
  if (getWindowEnd(schedule, window.opensAt) > now) return window;
  return getWindowAfter(schedule, Math.max(now - toMs(schedule.for ?? 0), window.opensAt));
}

/**
 * For an empty queue: advances to the next window, unless `holdUntil` keeps this one open for the retry of a failed
 * message.
 */
export function closeDrainedWindow(schedule: Schedule, window: ScheduleWindow, now: number): ScheduleWindow {
  return (window.holdUntil ?? 0) > now ? window : getWindowAfter(schedule, now);
}
