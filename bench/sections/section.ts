/** One row of a table. Its keys are the table's headings. */
export type Row = Record<string, string | number | undefined>;

/** By name. Each is written between the markers of that name in docs/performance.md or bench/README.md. */
export type Tables = Record<string, Row[]>;

/**
 * The command-line options. An omitted filter selects everything, and an omitted number takes the section's default.
 */
export interface BenchmarkOptions {
  /** Runs at a small scale, as a smoke test. The figures are then meaningless. */
  quick?: boolean;
  workload?: string[];
  interface?: string[];
  batch?: number[];
  seconds?: number;
  groups?: number;
  readers?: number;
  /** Print each line of the meter's ledger. */
  detail?: boolean;
}

/** A part of the benchmark that can run alone. It yields each row when measured, with the name of its table. */
export type Section = (options: BenchmarkOptions) => AsyncGenerator<[table: string, row: Row]>;

export function filterSelected<T>(all: readonly T[], selected: readonly unknown[] | undefined): T[] {
  return all.filter((item) => !selected || selected.includes(item));
}
