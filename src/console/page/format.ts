export const formatNumber = (count: number): string => count.toLocaleString('en');

export function formatNameList(names: string[]): string {
  const firstNames = names.slice(0, 5).join(', ');
  return names.length > 5 ? `${firstNames} and ${formatNumber(names.length - 5)} more` : firstNames;
}

const UNITS = [
  [86_400, 'd'],
  [3600, 'h'],
  [60, 'min'],
] as const;

export function formatAge(seconds: number | undefined): string {
  if (seconds === undefined) return '–';
  const [size, unit] = UNITS.find(([unitSeconds]) => seconds >= 2 * unitSeconds) ?? [1, 's'];
  return `${formatNumber(Math.max(0, Math.floor(seconds / size)))} ${unit}`;
}

const dateTimeFormat = new Intl.DateTimeFormat(undefined, {
  dateStyle: 'medium',
  timeStyle: 'medium',
  hourCycle: 'h23',
});

export const formatTime = (instant: string): string => dateTimeFormat.format(new Date(instant));

/** Indents `json` without parsing it, so that numbers and strings keep their exact text. `json` may be truncated. */
export function indentJson(json: string): string {
  let depth = 0;
  const getLineBreak = (): string => `\n${'  '.repeat(depth)}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|[[{]\s*[\]}]|[[\]{},:]|\s+/g, (token) => {
    if (token === '{' || token === '[') {
      depth++;
      return token + getLineBreak();
    }
    if (token === '}' || token === ']') {
      depth--;
      return getLineBreak() + token;
    }
    if (token === ',') return token + getLineBreak();
    if (token === ':') return ': ';
    return token.startsWith('"') ? token : token.replace(/\s/g, '');
  });
}
