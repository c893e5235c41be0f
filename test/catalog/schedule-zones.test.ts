import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findNextWindowStart } from '../../src/catalog/schedule.ts';
import { PROPERTY_OPTIONS } from './helpers.ts';

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

const toZoned = (ms, timezone) => Temporal.Instant.fromEpochMilliseconds(ms).toZonedDateTimeISO(timezone);

/** Every change of UTC offset in the two years from `year`. */
function listTransitions(timezone, year) {
  const transitions = [];
  let transition = toZoned(Date.UTC(year, 0), timezone).getTimeZoneTransition('next');
  for (; transition && transition.year < year + 2; transition = transition.getTimeZoneTransition('next')) {
    transitions.push({ timezone, at: transition.epochMilliseconds });
  }
  return transitions;
}

const transitions = [
  ...Intl.supportedValuesOf('timeZone').flatMap((timezone) => listTransitions(timezone, 2027)),
  // Samoa skipped a whole day, and Newfoundland set its clocks back from 00:01 to the day before.
  ...listTransitions('Pacific/Apia', 2011),
  ...listTransitions('America/St_Johns', 2009),
];
const nearMidnight = transitions.filter(({ timezone, at }) => [23, 0, 1].includes(toZoned(at, timezone).hour));

/** A transition, a local time within two hours of it, and an instant within 30 hours of it. */
const scenario = fc
  .tuple(
    fc.oneof(fc.constantFrom(...nearMidnight), fc.constantFrom(...transitions)),
    fc.integer({ min: -120, max: 120 }),
    fc.oneof(
      fc.integer({ min: -2 * HOUR_MS, max: 2 * HOUR_MS }),
      fc.integer({ min: -30 * HOUR_MS, max: 30 * HOUR_MS }),
    ),
  )
  .map(([{ timezone, at }, minutes, offsetMs]) => ({
    timezone,
    local: toZoned(at, timezone).toPlainDateTime().add({ minutes }),
    afterMs: at + offsetMs,
  }));

/** The first instant at which the clocks in `timezone` show `local` or a later time. */
function getFirstInstant(local, timezone) {
  const earlier = local.toZonedDateTime(timezone, { disambiguation: 'earlier' });
  return (earlier.toPlainDateTime().equals(local) ? earlier : earlier.getTimeZoneTransition('next')).epochMilliseconds;
}

test('a time in a gap that ends at midnight opens when the gap ends', () => {
  const windowStartMs = findNextWindowStart(
    { cron: '30 23 * * *', timezone: 'America/Nuuk' },
    Date.parse('2027-03-27T12:00Z'),
  );
  expect(new Date(windowStartMs).toISOString()).toBe('2027-03-28T01:00:00.000Z');
});

test('a daily or weekly time opens at the first instant that reaches it, in every zone', async () => {
  await fc.assert(
    fc.property(scenario, fc.boolean(), ({ timezone, local, afterMs }, weekly) => {
      const cron = `${local.minute} ${local.hour} * * ${weekly ? local.dayOfWeek % 7 : '*'}`;
      const expected = [-3, -2, -1, 0, 1, 2, 3, 4]
        .map((count) => getFirstInstant(local.add({ days: count * (weekly ? 7 : 1) }), timezone))
        .find((instant) => instant > afterMs);
      expect(findNextWindowStart({ cron, timezone }, afterMs)).toBe(expected);
    }),
    { ...PROPERTY_OPTIONS, numRuns: 2000 },
  );
});

test('a wildcard opens whenever the clocks show a matching time, in every zone', async () => {
  await fc.assert(
    fc.property(scenario, fc.boolean(), ({ timezone, local, afterMs }, everyHour) => {
      let expected = (Math.floor(afterMs / (15 * MINUTE_MS)) + 1) * 15 * MINUTE_MS;
      while (!everyHour && toZoned(expected, timezone).hour !== local.hour) expected += 15 * MINUTE_MS;
      expect(findNextWindowStart({ cron: `*/15 ${everyHour ? '*' : local.hour} * * *`, timezone }, afterMs)).toBe(
        expected,
      );
    }),
    { ...PROPERTY_OPTIONS, numRuns: 1000 },
  );
});
