// Measures what the benchmark models: the time from the start of a send to the start of its pushed handler.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { expect, inject, test } from 'vitest';
import { getPercentile } from '../../bench/machine/timing.ts';
import results from '../../bench/results.json' with { type: 'json' };
import { clientConfig, fixtureOutputs, parley } from './brokers.ts';
import type { ProbeEvent } from './fixtures/probe.ts';

const { sampleCount, endpoint } = inject('stacks');
/** Between sends, by the queue's state in the model. An idle reader exits after 1 s. */
const INTERVALS_MS = { idle: 2500, active: 300 };

async function measureLatencies(through: ProbeEvent['through'], intervalMs: number): Promise<number[]> {
  const { api } = parley;
  const conversation = randomUUID();
  await api.transact('Caller', { actions: [{ begin: { to: 'Echo', conversation } }] });
  // A retry would send a second message.
  const lambda = new LambdaClient({ ...clientConfig, maxAttempts: 1 });
  const Payload = JSON.stringify({ through, conversation } satisfies ProbeEvent);
  // The first send includes cold starts, which the model leaves out.
  for (let count = 0; count <= sampleCount; count++) {
    if (count > 0) await sleep(intervalMs);
    const response = await lambda.send(new InvokeCommand({ FunctionName: fixtureOutputs.ProbeName, Payload }));
    expect(response.FunctionError, response.Payload?.transformToString()).toBeUndefined();
  }
  const latencies: number[] = [];
  while (latencies.length <= sampleCount) {
    const batch = await api.receive('Caller', { conversation, max: 100, wait: 20 });
    if (!batch) continue;
    await api.commit('Caller', { lock: batch.lock });
    latencies.push(
      ...batch.messages.map(({ body }) => JSON.parse(body)).map(({ startedAt, echo }) => startedAt - echo.sentAt),
    );
  }
  expect(latencies).toHaveLength(sampleCount + 1);
  return latencies.slice(1);
}

test('each modelled latency is measured', { timeout: 180_000 + sampleCount * 15_000 }, async () => {
  const modelled = results.latency.tables.latency;
  const rows = [['Sender', 'Queue state', 'Median', 'Modelled median', 'Maximum', 'Modelled p99']];
  for (const row of modelled.filter((candidate) => candidate['Queue state'] in INTERVALS_MS)) {
    const latencies = await measureLatencies(row.Sender, INTERVALS_MS[row['Queue state']]);
    // Two Lambda environments' clocks differ by less than a send takes.
    expect(Math.min(...latencies)).toBeGreaterThan(0);
    const [median, maximum] = [0.5, 1].map((share) => getPercentile(latencies, share));
    rows.push([row.Sender, row['Queue state'], median, row['Median, ms'], maximum, row['99th percentile, ms']]);
  }
  expect(rows).toHaveLength(5);
  const title = `Milliseconds from a send to its handler, on ${endpoint ? 'an emulator' : 'AWS'}, from ${sampleCount} samples a row:`;
  const lines = rows.map((cells) =>
    cells
      .map((cell) => String(cell).padEnd(17))
      .join('')
      .trimEnd(),
  );
  console.log([title, ...lines].join('\n'));
});
