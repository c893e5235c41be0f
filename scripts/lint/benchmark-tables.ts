import { findStaleReportFiles } from '../../bench/report/save.ts';

/** Checks that the published tables and the chart show the saved results. */
export const findProblems = (): Promise<string[]> => findStaleReportFiles();
