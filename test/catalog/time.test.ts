import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { findNextWindowStart, validateSchedule } from '../../src/catalog/schedule.ts';
import { MAX_DURATION_MS, toMs } from '../../src/protocol/duration.ts';
import { PROPERTY_OPTIONS } from './helpers.ts';

const HOUR_MS = 3_600_000;

describe('durations', () => {
  const unitMs = { ms: 1, s: 1e3, m: 6e4, h: HOUR_MS, d: 24 * HOUR_MS, w: 168 * HOUR_MS, y: 8760 * HOUR_MS };

  test('text is the sum of its parts, up to a hundred years', async () => {
    const part = fc.tuple(fc.nat(200), fc.constantFrom(...Object.keys(unitMs)));
    await fc.assert(
      fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), fc.constantFrom('', ' '), (parts, gap) => {
        const sum = parts.reduce((total, [amount, unit]) => total + amount * unitMs[unit], 0);
        expect(toMs(parts.map((part) => part.join('')).join(gap))).toBe(sum <= 100 * unitMs.y ? sum : Number.NaN);
      }),
      PROPERTY_OPTIONS,
    );
  });

  test('seconds are the same as a number and as text', async () => {
    await fc.assert(
      fc.property(fc.nat(), (ms) => {
        expect([ms / 1000, `${ms / 1000}`, `${ms / 1000}s`].map(toMs)).toEqual([ms, ms, ms]);
      }),
      PROPERTY_OPTIONS,
    );
  });

  test('any input gives an integer number of milliseconds in range, or NaN', async () => {
    await fc.assert(
      fc.property(fc.oneof(fc.double(), fc.string({ unit: fc.constantFrom(...'019.-e smhy') })), (value) => {
        const ms = toMs(value);
        expect(Number.isNaN(ms) || (Number.isInteger(ms) && ms >= 0 && ms <= MAX_DURATION_MS)).toBe(true);
      }),
      PROPERTY_OPTIONS,
    );
  });

  test.each(['', 's', '5M', '-1s', '1h30', '1,5h', '1e3', '5 months', '1234567890123s', -1])(
    '%j is not a duration',
    (value) => {
      expect(toMs(value)).toBeNaN();
    },
  );
});

describe('schedules', () => {
  function listWindowStarts(cron, timezone, from, count) {
    let instantMs = Date.parse(from);
    return Array.from({ length: count }, () => {
      instantMs = findNextWindowStart({ cron, timezone }, instantMs);
      return new Date(instantMs).toISOString().slice(5, 16);
    });
  }

  test('a time in a daylight saving gap matches when the gap ends', () => {
    expect(listWindowStarts('30 2 * * *', 'America/New_York', '2027-03-13T00:00Z', 3)).toEqual([
      '03-13T07:30',
      '03-14T07:00',
      '03-15T06:30',
    ]);
    expect(listWindowStarts('30 2,14 * * *', 'America/New_York', '2027-03-14T00:00Z', 2)).toEqual([
      '03-14T07:00',
      '03-14T18:30',
    ]);
  });

  test('a fixed time in an overlap matches once, and a wildcard matches in both occurrences', () => {
    expect(listWindowStarts('30 1 * * *', 'America/New_York', '2027-11-07T00:00Z', 2)).toEqual([
      '11-07T05:30',
      '11-08T06:30',
    ]);
    expect(listWindowStarts('30 1 * * *', 'America/New_York', '2027-11-07T06:10Z', 1)).toEqual(['11-08T06:30']);
    expect(listWindowStarts('30 * * * *', 'America/New_York', '2027-11-07T05:00Z', 3)).toEqual([
      '11-07T05:30',
      '11-07T06:30',
      '11-07T07:30',
    ]);
  });

  test('a daily time matches once per local day, for any afterMs', async () => {
    const transitions = [
      ['America/New_York', '2027-03-14'],
      ['America/New_York', '2027-11-07'],
      ['Europe/London', '2027-10-31'],
      ['Australia/Lord_Howe', '2027-04-04'],
      ['Australia/Lord_Howe', '2027-10-03'],
      ['America/Santiago', '2027-09-05'],
      ['America/Santiago', '2027-04-04'],
      ['Asia/Kathmandu', '2028-02-29'],
    ];
    const hours = fc.constantFrom(0, 1, 2, 3, 12, 23);
    await fc.assert(
      fc.property(
        fc.constantFrom(...transitions),
        hours,
        fc.nat(59),
        fc.nat(),
        ([timezone, date], hour, minute, offset) => {
          const schedule = { cron: `${minute} ${hour} * * *`, timezone };
          const toLocalMs = (instantMs) =>
            Date.parse(`${new Date(instantMs).toLocaleString('sv', { timeZone: timezone })}Z`);
          let instantMs = findNextWindowStart(schedule, Date.parse(date) - 72 * HOUR_MS);
          let expectedLocalMs = toLocalMs(instantMs);
          expect(expectedLocalMs % (24 * HOUR_MS)).toBe(hour * HOUR_MS + minute * 60_000);
          for (let day = 0; day < 4; day++) {
            const next = findNextWindowStart(schedule, instantMs);
            expectedLocalMs += 24 * HOUR_MS;
            // The first instant at which the local clock has reached the time.
            expect([toLocalMs(next - 1000) < expectedLocalMs, toLocalMs(next) >= expectedLocalMs]).toEqual([
              true,
              true,
            ]);
            expect(findNextWindowStart(schedule, instantMs + (offset % (next - instantMs)))).toBe(next);
            expect(findNextWindowStart(schedule, next - 1)).toBe(next);
            instantMs = next;
          }
        },
      ),
      { ...PROPERTY_OPTIONS, numRuns: 150 },
    );
  });

  test.each([
    [{ cron: '61 * * * *' }, 'cron', /minute/],
    [{ cron: 'nightly' }, 'cron', /not a cron expression/],
    [{ cron: '0 0 30 2 *' }, 'cron', /matches no date/],
    [{ cron: '2027-01-01T00:00:00' }, 'cron', /not a cron expression/],
    [{ cron: '0 2 * * ? *' }, 'cron', /EventBridge/],
    [{ cron: '@daily', timezone: 'Europe/Pari' }, 'timezone', /Did you mean "Europe\/Paris"/],
    [{ cron: '@daily', timezone: '+01:00' }, 'timezone', /not an IANA time zone/],
  ])('%j is rejected', (schedule, path, expectedMessage) => {
    expect(validateSchedule(schedule)).toEqual([{ path, message: expect.stringMatching(expectedMessage) }]);
  });

  test('any expression is either rejected or has a next window start', async () => {
    const field = fc.constantFrom(...'* * * * ? 0 1 7 31 60 1-5 5-1 */2 */0 1,2 L 5L 1#5 15W MON feb -'.split(' '));
    await fc.assert(
      fc.property(fc.array(field, { minLength: 4, maxLength: 7 }), (fields) => {
        const [schedule, now] = [{ cron: fields.join(' '), timezone: 'europe/paris' }, Date.parse('2027-06-01')];
        if (validateSchedule(schedule).length === 0) expect(findNextWindowStart(schedule, now)).toBeGreaterThan(now);
      }),
      { ...PROPERTY_OPTIONS, numRuns: 1000 },
    );
  });
});
