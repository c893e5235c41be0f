// A local time is the epoch ms of the same date and time in UTC. This uses Intl, since an emulator's Lambda runtime
// can predate Temporal.

const DAY_MS = 86_400_000;
const formats = new Map<string, Intl.DateTimeFormat>();

function getOffsetMs(instant: number, timeZone: string): number {
  const format = formats.getOrInsertComputed(
    timeZone,
    () => new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' }),
  );
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    /([+-])(\d+):(\d+)(?::(\d+))?$/.exec(format.format(instant)) ?? [];
  return (sign === '-' ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

export function toLocalTime(instant: number, timeZone: string): number {
  return instant + getOffsetMs(instant, timeZone);
}

/** The first instant whose local time is `localTime` or later: the earlier one in an overlap, or the end of a gap. */
export function findFirstInstant(localTime: number, timeZone: string): number {
  const candidates = [-DAY_MS, DAY_MS].map((deltaMs) => localTime - getOffsetMs(localTime + deltaMs, timeZone));
  let [low, high] = [Math.min(...candidates), Math.max(...candidates)];
  const exact = [low, high].find((instant) => toLocalTime(instant, timeZone) === localTime);
  if (exact !== undefined) return exact;
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (toLocalTime(middle, timeZone) < localTime) low = middle;
    else high = middle;
  }
  return high;
}
