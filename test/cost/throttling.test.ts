// These run on a virtual clock, so a loaded machine does not change them.

import { expect, test } from 'vitest';
import { withIdleModel } from '../../bench/sections/idle.ts';
import { withBoxOfficeModel, withThrottlingModel } from '../../bench/sections/throttling.ts';
import { getDollarsPerMillion } from '../../test-support/meter/usage.ts';

test('the box office finishes at a quota of 10 with 18 offices waiting', { timeout: 120_000 }, async () => {
  // Two of the 20 offices close at first.
  const outcome = await withBoxOfficeModel((model) => model.measureBoxOffice(10, 20));
  expect(outcome.throttleCount).toBeGreaterThan(0);
  expect(outcome.failureCount).toBe(0);
  expect(outcome.durationMs).toBeLessThan(60_000);
});

test.each([1, 8])('an idle HTTP worker with a concurrency of %i costs under $5 a month', async (concurrency) => {
  const month = await withIdleModel((model) => model.measureIdleWorker('library', concurrency));
  expect(month.gatewayRequests).toBeGreaterThan(0);
  expect(getDollarsPerMillion(month) / 1e6).toBeLessThan(5);
});

test('no failure is counted when DynamoDB throttles just as a slow handler returns', async () => {
  // The dispatcher's cached catalog has expired by then.
  const fault = { kind: 'storage', delayMs: 5000, durationMs: 25_000 };
  const experiment = { reader: 'push', queueCount: 1, groupCount: 2, readerCount: 1, handlerMs: 6000, fault };
  const observed = await withThrottlingModel((model) => model.runExperiment(experiment));
  expect(observed).toMatchObject({ failureCount: 0, wrongStateCount: 0 });
});

test("no failure is counted when a throttle outlasts a worker's renewed lock", async () => {
  const fault = { kind: 'account', delayMs: 25_000, durationMs: 120_000 };
  const experiment = { reader: 'worker', queueCount: 1, groupCount: 2, readerCount: 1, handlerMs: 30_000, fault };
  const observed = await withThrottlingModel((model) => model.runExperiment(experiment));
  expect(observed).toMatchObject({ failureCount: 0, wrongStateCount: 0 });
});
