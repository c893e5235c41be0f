import { expect, test } from 'vitest';
import { launchSeeds } from '../launch.ts';
import { scaleSeedCount } from '../seed-count.ts';
import { networkFaults } from './plan.ts';

const SEED_COUNT = scaleSeedCount(300);

test(`${SEED_COUNT} seeds on three brokers satisfy every invariant, and cover every fault`, {
  timeout: 300_000,
}, async () => {
  const { seedCount, failures, counts } = await launchSeeds('routed', SEED_COUNT, 1);
  expect([failures, seedCount]).toEqual([[], SEED_COUNT]);
  const systemMessageTypes = ['End', 'Error', 'ReplyTimeout', 'Undelivered'].map((name) => `parley.${name}`);
  const outcomes = ['restore', 'lost: broker_restored', 'lost: forbidden', 'peer_stuck', 'crash', 'stall'];
  expect([...networkFaults, ...systemMessageTypes, ...outcomes].filter((name) => !counts[name])).toEqual([]);
});
