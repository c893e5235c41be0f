import type { BoundedCount } from './paging.ts';

/** Formats `seconds` in its largest unit and the next smaller one, such as `3h 5m`. */
export function formatDuration(seconds: number): string {
  const totalSeconds = Math.round(seconds);
  if (!(totalSeconds > 0)) return '0s';
  const units = Object.entries({
    days: Math.floor(totalSeconds / 86_400),
    hours: Math.floor(totalSeconds / 3600) % 24,
    minutes: Math.floor(totalSeconds / 60) % 60,
    seconds: totalSeconds % 60,
  });
  const largestIndex = units.findIndex(([, amount]) => amount > 0);
  const duration = Object.fromEntries(units.slice(largestIndex, largestIndex + 2));
  // Not created at module level, where loading locale data would lengthen every cold start.
  const formatter = new Intl.DurationFormat('en-US', { style: 'narrow' });
  // Omits the thousands separator, as in `1200d`, which the formatter has no option for.
  return formatter.format(duration).replaceAll(',', '');
}

/** Formats a count with its noun, such as `1 message` or `at least 400 messages`. */
export function formatCount(amount: BoundedCount | number, noun = ''): string {
  const { count, atLeast } = typeof amount === 'number' ? { count: amount, atLeast: false } : amount;
  const suffix = noun && ` ${noun}${count === 1 ? '' : 's'}`;
  return `${atLeast ? 'at least ' : ''}${count.toLocaleString('en-US')}${suffix}`;
}
