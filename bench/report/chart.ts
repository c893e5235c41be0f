import type { Tables } from '../sections/section.ts';
import { batchSizes } from '../workloads/workloads.ts';
import { filterRows } from './results.ts';
import { formatFigure } from './tables.ts';

const panels = [
  {
    table: 'speed-counter',
    heading: 'Messages/s',
    title: 'Counter workload on one machine: messages per second (higher is better)',
  },
  {
    table: 'cost-counter',
    heading: '$ total',
    title: 'Counter workload on AWS, modelled: dollars per million messages (lower is better)',
  },
];
const BASELINES = ['pg-boss', 'restate', 'outbox'];
const [COLUMN_WIDTH, LABEL_WIDTH, MAX_BAR_WIDTH, LINE_HEIGHT] = [300, 80, 150, 20];

const renderText = (x: number, y: number, content: string, attributes = ''): string =>
  `<text x="${x}" y="${y}"${attributes}>${content}</text>`;

/** Parley is blue and the baselines are grey. Each batch size has its own scale, from zero. */
export function renderChart(tables: Tables): string {
  const shapes: string[] = [];
  let top = 10;
  for (const { table, heading, title } of panels) {
    const columns = batchSizes.map((Batch) =>
      filterRows(tables, table, { Batch }).filter((row) => row[heading] !== undefined),
    );
    const lineCount = Math.max(...columns.map(({ length }) => length));
    if (lineCount === 0) continue;
    shapes.push(renderText(16, top + LINE_HEIGHT, title, ' font-size="15" font-weight="bold"'));
    columns.forEach((rows, column) => {
      const left = 16 + column * COLUMN_WIDTH + LABEL_WIDTH;
      const maxValue = Math.max(...rows.map((row) => Number(row[heading])));
      shapes.push(
        renderText(left, top + 2 * LINE_HEIGHT + 4, `Batches of ${batchSizes[column]}`, ' font-weight="bold"'),
      );
      rows.forEach((row, line) => {
        const [y, width] = [
          top + (line + 3) * LINE_HEIGHT + 4,
          Math.round((MAX_BAR_WIDTH * Number(row[heading])) / maxValue),
        ];
        const fill = BASELINES.includes(String(row.Interface)) ? '#9aa3ad' : '#1f6feb';
        shapes.push(
          renderText(left - 8, y, String(row.Interface), ' text-anchor="end"'),
          `<rect x="${left}" y="${y - 12}" width="${width}" height="15" fill="${fill}"/>`,
          renderText(left + width + 6, y, formatFigure(row[heading])),
        );
      });
    });
    top += (lineCount + 3) * LINE_HEIGHT;
  }
  const size = `width="${batchSizes.length * COLUMN_WIDTH + 16}" height="${top + 10}"`;
  const openingTag = `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="#1f2328">`;
  return [
    openingTag,
    '<title>Parley compared with the baselines</title>',
    `<rect ${size} fill="#fff"/>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
