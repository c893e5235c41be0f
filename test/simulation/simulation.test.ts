import { expect, test } from 'vitest';
import { harmfulFaults, harmlessFaults } from '../../test-support/simulated-aws/fault-injector.ts';
import { launchSeeds } from './launch.ts';
import { scaleSeedCount } from './seed-count.ts';

const SEED_COUNT = scaleSeedCount(400);

test(`${SEED_COUNT} seeds satisfy every invariant, and cover every fault, system message and dead-letter reason`, {
  timeout: 300_000,
}, async () => {
  const { seedCount, failures, counts } = await launchSeeds('single', SEED_COUNT, 1);
  expect(failures).toEqual([]);
  expect(seedCount).toBe(SEED_COUNT);
  const systemMessageTypes = ['End', 'Error', 'Timer', 'ReplyTimeout', 'Undelivered'].map((name) => `parley.${name}`);
  const outcomes = ['expired', 'discarded', 'skipped', 'unhandled', 'quarantined', 'lock_lost', 'overlap'];
  expect(
    [...harmfulFaults, ...harmlessFaults, ...systemMessageTypes, ...outcomes].filter((name) => !counts[name]),
  ).toEqual([]);
});
