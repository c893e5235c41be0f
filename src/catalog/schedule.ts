import { Cron, CronPattern } from 'croner';
import type { Schedule } from '../protocol/activation.ts';
import { formatSuggestion, quoteText, type ValidationIssue } from '../protocol/errors.ts';
import { findFirstInstant, toLocalTime } from './time-zone.ts';

const CRON_HELP = 'Give minute, hour, day, month and weekday, as in "30 2 * * MON-FRI"';
const CRON_OPTIONS = { mode: '5-or-6-parts', fixedTimeRule: 'no-wildcard' } as const;

/** Returns the schedule's validation issues, with paths relative to the schedule. */
export function validateSchedule({ cron, timezone = 'UTC' }: Schedule): ValidationIssue[] {
  const errors = { cron: findCronError(cron), timezone: findTimeZoneError(timezone) };
  return Object.entries(errors).flatMap(([path, message]) => (message ? [{ path, message }] : []));
}

/**
 * Returns the first cron time after `afterMs`. At a UTC offset transition, a fixed time of day matches once: at the end
 * of a gap, or at its first occurrence in an overlap. A wildcard or a step matches every local time that occurs.
 */
export function findNextWindowStart({ cron, timezone = 'UTC' }: Schedule, afterMs: number): number | undefined {
  if (!new CronPattern(cron, timezone, CRON_OPTIONS).isFixedTime) {
    return new Cron(cron, { ...CRON_OPTIONS, timezone }).nextRun(new Date(afterMs))?.getTime();
  }
  // croner skips a fixed time in a gap that ends on the next day, so it only enumerates the local times.
  const localTimes = new Cron(cron, { ...CRON_OPTIONS, utcOffset: 0 });
  let localTime = localTimes.nextRun(new Date(toLocalTime(afterMs, timezone)));
  for (; localTime; localTime = localTimes.nextRun(localTime)) {
    const startMs = findFirstInstant(localTime.getTime(), timezone);
    if (startMs > afterMs) return startMs;
  }
  return undefined;
}

function findCronError(cron: string): string | undefined {
  const formatError = (cause: string) => `${quoteText(cron)} ${cause}. ${CRON_HELP}`;
  // croner would parse this as a date and run once.
  if (cron.includes(':')) return formatError('is not a cron expression');
  if (cron.includes('?') && cron.trim().split(/\s+/).length === 6) {
    return formatError(
      "looks like EventBridge's form, which ends in a year; here a sixth field is seconds, and comes first",
    );
  }
  try {
    return findNextWindowStart({ cron }, 0) === undefined ? formatError('matches no date') : undefined;
  } catch (error) {
    return formatError(`is not a cron expression: ${(error as Error).message.replace(/^\w+: |\.$/g, '')}`);
  }
}

function findTimeZoneError(timezone: string): string | undefined {
  try {
    // UTC offsets are rejected: only some Node releases accept them, and another release may evaluate the schedule.
    if (/^[a-z]/i.test(timezone) && new Intl.DateTimeFormat('en', { timeZone: timezone })) return undefined;
  } catch {}
  const suggestion = formatSuggestion(timezone, Intl.supportedValuesOf('timeZone'));
  return `${quoteText(timezone)} is not an IANA time zone, such as "Europe/Paris".${suggestion}`;
}
