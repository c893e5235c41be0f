/** Seconds, or text such as `30s`, `5m`, `1h30m` or `2y`. */
export type Duration = number | string;

const DAY_MS = 86_400_000;
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS, w: 7 * DAY_MS, y: 365 * DAY_MS };
const COMPONENT_PATTERN = /(\d{1,12}(?:\.\d{1,6})?) ?(ms|[smhdwy]) ?/g;
export const MAX_DURATION_MS = 100 * UNIT_MS.y;

export const DURATION_HELP =
  'a duration is a number of seconds, or text such as "30s", "5m" or "1h30m" (units ms, s, m, h, d, w, y), up to 100y';

/** Returns NaN for an invalid duration. `5M` is invalid because it could mean months. */
export function toMs(duration: Duration): number {
  const ms = typeof duration === 'number' ? duration * 1000 : parseDurationText(duration.trim());
  return ms >= 0 && ms <= MAX_DURATION_MS ? Math.round(ms) : Number.NaN;
}

function parseDurationText(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1000;
  let totalMs = 0;
  const unparsed = text.replace(COMPONENT_PATTERN, (_, amount: string, unit: keyof typeof UNIT_MS) => {
    totalMs += Number(amount) * UNIT_MS[unit];
    return '';
  });
  return text !== '' && unparsed === '' ? totalMs : Number.NaN;
}
