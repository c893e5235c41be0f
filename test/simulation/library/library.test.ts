import { expect, test } from 'vitest';
import { launchSeeds } from '../launch.ts';
import { scaleSeedCount } from '../seed-count.ts';
import { clientFaults } from './plan.ts';

const SEED_COUNT = scaleSeedCount(300);

test(`${SEED_COUNT} seeds of the library pass every check, and cover every fault and outcome`, {
  timeout: 300_000,
}, async () => {
  const { seedCount, failures, counts } = await launchSeeds('library', SEED_COUNT, 1);
  expect([failures, seedCount]).toEqual([[], SEED_COUNT]);
  const callOutcomes = ['request', 'awaitReply', 'receive', 'send'].flatMap((kind) =>
    ['returned', 'threw', 'crashed'].map((outcome) => `${kind} ${outcome}`),
  );
  const handlerOutcomes = ['returned', 'threw', 'timedOut', 'aborted', 'crashed'].map((name) => `handler ${name}`);
  const expected = [...clientFaults, ...callOutcomes, ...handlerOutcomes, 'onError failed', 'quarantined', 'set_aside'];
  expect(expected.filter((name) => !counts[name])).toEqual([]);
});
