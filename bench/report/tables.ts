import type { Row } from '../sections/section.ts';

/** Formats an integer in full, and any other number to three significant digits. */
export function formatFigure(value: Row[string]): string {
  if (typeof value !== 'number') return value ?? '';
  return value.toLocaleString('en-US', Number.isInteger(value) ? {} : { maximumSignificantDigits: 3 });
}

export function formatMarkdownTable(rows: Row[]): string {
  const headings = [...new Set(rows.flatMap(Object.keys))];
  const columns = headings.map((heading) => {
    const cells = [heading, ...rows.map((row) => formatFigure(row[heading]))];
    const width = Math.max(3, ...cells.map((cell) => cell.length));
    const isNumeric = rows.some((row) => typeof row[heading] === 'number');
    const [headerCell, ...bodyCells] = cells.map((cell) => (isNumeric ? cell.padStart(width) : cell.padEnd(width)));
    return [headerCell, isNumeric ? ':'.padStart(width, '-') : '-'.repeat(width), ...bodyCells];
  });
  return (columns[0] ?? []).map((_, line) => `| ${columns.map((column) => column[line]).join(' | ')} |`).join('\n');
}
