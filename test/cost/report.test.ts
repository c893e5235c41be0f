import { expect, test } from 'vitest';
import { getTargetRows } from '../../bench/report/targets.ts';

test.each([
  [8, 'met'],
  [8.1, '**missed**'],
  [undefined, 'not measured'],
])('a hop of %s write units is %s', (units, result) => {
  const targetRows = getTargetRows({ 'cost-ping-pong': [{ Batch: 1, Interface: 'direct', 'Write units': units }] });
  expect(targetRows.find((target) => target.Figure === 'Single-message hop, direct: write units').Result).toBe(result);
});

test('no target is met with nothing measured', () => {
  expect(new Set(getTargetRows({}).map((target) => target.Result))).toEqual(new Set(['not measured']));
});

test("throughput that exceeds a partition's limits does not count toward a target", () => {
  const buildRow = (rate, units) => ({
    'Messages/s': rate,
    'Messages/s per reader': 1000,
    'Hottest key, write units/s': units,
    'Hottest key, read units/s': 0,
  });
  const targetRows = getTargetRows({ 'many-groups': [buildRow(20_000, 900), buildRow(40_000, 1800)] });
  expect(targetRows.find((target) => target.Figure.startsWith('Many groups'))).toMatchObject({
    Measured: 20_000,
    Result: '**missed**',
  });
});
