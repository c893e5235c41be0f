import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packageRoot } from '../../src/util/package-root.ts';
import { renderChart } from './chart.ts';
import { fillTables, listTableMarkers } from './document.ts';
import { collectTables, type Results } from './results.ts';

const RESULTS_PATH = join(packageRoot, 'bench', 'results.json');
const CHART_FILE = 'bench/chart.svg';
/** Each table is written on whichever of these pages has its markers. */
const PAGE_FILES = ['docs/performance.md', 'bench/README.md'];

const readRepositoryFile = (file: string): Promise<string> => readFile(join(packageRoot, file), 'utf8');

async function readResults(): Promise<Results> {
  return existsSync(RESULTS_PATH) ? JSON.parse(await readFile(RESULTS_PATH, 'utf8')) : {};
}

/** The text that the chart and each page should have, by path from the repository's root. */
async function renderReportFiles(results: Results): Promise<Map<string, string>> {
  const texts = new Map([[CHART_FILE, renderChart(collectTables(results))]]);
  for (const file of PAGE_FILES) texts.set(file, fillTables(await readRepositoryFile(file), results));
  return texts;
}

/** Replaces the saved runs of the sections in `runs`, and regenerates the chart and the pages' tables. */
export async function saveResults(runs: Results): Promise<Results> {
  const roundFigure = (_: string, value: unknown): unknown =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(3)) : value;
  const json = JSON.stringify({ ...(await readResults()), ...runs }, roundFigure, 2);
  const results: Results = JSON.parse(json);
  await writeFile(RESULTS_PATH, `${json}\n`);
  for (const [file, text] of await renderReportFiles(results)) await writeFile(join(packageRoot, file), text);
  return results;
}

/** Returns a message for each report file that differs from the saved results, and for each table that no page has. */
export async function findStaleReportFiles(): Promise<string[]> {
  const results = await readResults();
  const expectedTexts = await renderReportFiles(results);
  const messages: string[] = [];
  for (const [file, expected] of expectedTexts) {
    if ((await readRepositoryFile(file)) === expected) continue;
    messages.push(`${file} does not match bench/results.json. Run: npm run bench -- report`);
  }
  const markers = new Set(expectedTexts.values().flatMap(listTableMarkers));
  for (const table of Object.keys(collectTables(results))) {
    if (!markers.has(table)) messages.push(`Add <!-- table: ${table} --> to ${PAGE_FILES.join(' or ')}.`);
  }
  return messages;
}
