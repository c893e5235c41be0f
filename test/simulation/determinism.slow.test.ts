import { expect, test } from 'vitest';
import { launchSeeds } from './launch.ts';

test.for([
  ['single', 30],
  ['routed', 20],
  ['library', 20],
])('a %s run depends on its seed alone, not on the runs before it', { timeout: 300_000 }, async ([scenario, count]) => {
  expect(await launchSeeds(scenario, count, 2)).toEqual(await launchSeeds(scenario, count, 1));
});
