import type { Row, Tables } from '../sections/section.ts';
import { batchSizes, workloads } from '../workloads/workloads.ts';
import { getFigure } from './results.ts';

/** Two figures whose ratio is under this are reported as equal. */
const TIE_RATIO = 1.1;

/** Formats a ratio that is above 1 when Parley is better. A loss is bold, and an unmeasured ratio is undefined. */
export function formatRatio(ratio: number, betterLabel: string, worseLabel: string): string | undefined {
  if (Number.isNaN(ratio)) return undefined;
  if (ratio < TIE_RATIO && ratio > 1 / TIE_RATIO) return 'about equal';
  return ratio > 1 ? `${ratio.toFixed(1)} times ${betterLabel}` : `**${(1 / ratio).toFixed(1)} times ${worseLabel}**`;
}

/** The speed of the `embedded` interface relative to each baseline. */
export function getSpeedComparisonRows(tables: Tables): Row[] {
  return workloads.flatMap((workload) =>
    batchSizes.map((Batch) => {
      const getSpeed = (Interface: string): number =>
        getFigure(tables, `speed-${workload}`, { Batch, Interface }, 'Messages/s');
      const compareWith = (baseline: string): string | undefined =>
        formatRatio(getSpeed('embedded') / getSpeed(baseline), 'faster', 'slower');
      return {
        Workload: workload,
        Batch,
        'Compared with pg-boss': compareWith('pg-boss'),
        'Compared with Restate': compareWith('restate'),
      };
    }),
  );
}
