import { createChildProcessRunner } from '../child-process.ts';
import type * as backlogRuns from '../machine/backlog.ts';
import { measureLoadTimesMs } from '../machine/cold-start.ts';
import type * as featureRuns from '../machine/features.ts';
import { largeBodyCases } from './costs.ts';
import { filterSelected, type Row, type Section } from './section.ts';
import { measureSpeedRow } from './speed.ts';

const withBacklog = createChildProcessRunner<typeof backlogRuns>('machine/backlog.ts');
const withFeatures = createChildProcessRunner<typeof featureRuns>('machine/features.ts');

export const runBacklogSection: Section = async function* ({ quick }) {
  const depths = quick ? [5000, 10_000] : [10_000, 100_000, 1_000_000];
  for (const { depth, memory, ...rates } of await withBacklog((remote) => remote.measureBacklogs(depths))) {
    const speeds = { 'Sent/s': rates.filledPerSecond, 'Drained/s': rates.drainedPerSecond };
    yield ['backlog', { Queued: depth, ...speeds, 'Peak MB, host': memory.host, 'Peak MB, database': memory.database }];
  }
};

export const runInterferenceSection: Section = async function* ({ quick, seconds = quick ? 0.3 : 4 }) {
  for (const interference of ['none', 'blocked conversations', 'locked groups'] as const) {
    const count = interference === 'none' ? 0 : quick ? 200 : 10_000;
    const { perSecond, calls } = await withBacklog((remote) =>
      remote.measureSpeedWithInterference(interference, count, seconds),
    );
    yield [
      'interference',
      { Interference: interference, Count: count, 'Messages/s': perSecond, 'Database calls per message': calls },
    ];
  }
};

export const runFireAndForgetSection: Section = async function* ({ quick }) {
  const count = quick ? 500 : 100_000;
  const { perSecond, openAfterSend, openAfterRead } = await withBacklog((remote) => remote.measureFireAndForget(count));
  const open = { 'Open records after sending': openAfterSend, 'Open records after reading': openAfterRead };
  yield ['fire-and-forget', { Conversations: count, 'Conversations/s': perSecond, ...open }];
};

/** The counter workload with large bodies. */
export const runBodySpeedSection: Section = async function* (options) {
  for (const benchmarkCase of largeBodyCases) {
    const name = { Body: benchmarkCase.bodySize, Batch: benchmarkCase.batchSize };
    for (const interfaceName of filterSelected(['library', 'direct', 'pg-boss', 'restate'], options.interface)) {
      const row = await measureSpeedRow(interfaceName, benchmarkCase, {
        seconds: options.quick ? 0.1 : 1.5,
        ...options,
      });
      yield ['speed-bodies', { ...name, Interface: interfaceName, 'Messages/s': row['Messages/s'] }];
    }
  }
};

/** Each other feature, at a typical size and at ten times that size. */
export const runFeatureSection: Section = async function* ({ quick }) {
  const rows: Row[] = [];
  await withFeatures(async (remote) => {
    for (const [name, typicalSize] of await remote.listTypicalSizes()) {
      const size = quick ? Math.min(typicalSize, 20) : typicalSize;
      const warmUpMs = await remote.measureFeatureMs(name, size);
      const typicalMs = quick ? warmUpMs : await remote.measureFeatureMs(name, size);
      const tenfoldMs = quick ? undefined : await remote.measureFeatureMs(name, 10 * size);
      rows.push({ Feature: name, N: size, 'ms at N': typicalMs, 'ms at 10 N': tenfoldMs });
    }
  });
  for (const row of rows) yield ['features', row];
};

export const runColdStartSection: Section = async function* ({ quick }) {
  const functions = ['send', 'receive'];
  const times = await measureLoadTimesMs(functions, quick ? 1 : 15);
  for (const [index, name] of ['The DynamoDB client alone', ...functions].entries()) {
    const loadMs = times[index] as number;
    yield [
      'cold-start',
      { Bundle: name, 'Load time, ms': loadMs, 'Relative to the client': loadMs / (times[0] as number) },
    ];
  }
};
