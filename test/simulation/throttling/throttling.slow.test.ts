import { expect, test } from 'vitest';
import { faultKinds } from '../../../bench/model/throttling.ts';
import { launchSeeds } from '../launch.ts';

test('60 seeds recover within 5 s of a throttle or fault, and cover each fault kind', {
  timeout: 300_000,
}, async () => {
  const { seedCount, failures, counts } = await launchSeeds('throttling', 60, 1);
  expect(failures).toEqual([]);
  expect(seedCount).toBe(60);
  expect([...faultKinds, 'quota'].filter((name) => !counts[name])).toEqual([]);
  expect(counts.resumed).toBeGreaterThan(30);
});
