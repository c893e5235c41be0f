import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus, loadavg, totalmem, type } from 'node:os';
import { packageRoot } from '../../src/util/package-root.ts';
import type { Row, Tables } from '../sections/section.ts';

/** One section's run. */
export interface SectionRun {
  date: string;
  commit: string;
  machine: string;
  /** The load average at its start, which shows whether the machine was idle. */
  load: number;
  seconds: number;
  tables: Tables;
}

/** What bench/results.json holds, by section. */
export type Results = Record<string, SectionRun>;

export function getRunMetadata(): Omit<SectionRun, 'seconds' | 'tables'> {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return {
    date: new Date().toISOString().slice(0, 10),
    commit: execFileSync('git', ['describe', '--always', '--exclude=*'], {
      cwd: packageRoot,
      encoding: 'utf8',
    }).trim(),
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, ${type()}, Node ${process.versions.node}`,
    load: loadavg()[0] ?? 0,
  };
}

export const collectTables = (results: Results): Tables =>
  Object.assign({}, ...Object.values(results).map(({ tables }) => tables));

export function filterRows(tables: Tables, table: string, filter: Row = {}): Row[] {
  return (tables[table] ?? []).filter((row) =>
    Object.entries(filter).every(([heading, value]) => row[heading] === value),
  );
}

/** Returns NaN for a figure that has not been measured, so that whatever is computed from it is NaN too. */
export function getFigure(tables: Tables, table: string, filter: Row, heading: string): number {
  return Number(filterRows(tables, table, filter)[0]?.[heading] ?? Number.NaN);
}
