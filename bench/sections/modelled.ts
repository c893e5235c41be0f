import { createChildProcessRunner } from '../child-process.ts';
import type * as latencyModel from '../model/latency.ts';
import type * as loadModel from '../model/load.ts';
import { filterSelected, type Row, type Section } from './section.ts';

const [withLatencyModel, withLoadModel] = [
  createChildProcessRunner<typeof latencyModel>('model/latency.ts'),
  createChildProcessRunner<typeof loadModel>('model/load.ts'),
];

/** From a send to the start of its pushed handler. */
export const runLatencySection: Section = async function* ({ quick, interface: selectedInterfaces }) {
  const cases = [
    ['library', 'idle', 20_000],
    ['direct', 'idle', 20_000],
    ['library', 'active', 300],
    ['direct', 'active', 300],
    ['outbox', undefined, 20_000],
  ] as const;
  for (const [interfaceName, queueState, intervalMs] of cases) {
    if (filterSelected([interfaceName], selectedInterfaces).length === 0) continue;
    const { p50, p99 } = await withLatencyModel((model) =>
      model.measureSendLatency(interfaceName, intervalMs, quick ? 20 : 500),
    );
    yield [
      'latency',
      { Sender: interfaceName, 'Queue state': queueState, 'Median, ms': p50, '99th percentile, ms': p99 },
    ];
  }
};

function toLoadRow({ wastedFraction, hottest }: loadModel.Load, detail: boolean | undefined): Row {
  if (detail) console.log(hottest);
  return {
    'Write units wasted, %': 100 * wastedFraction,
    'Hottest key, write units/s': hottest.writeUnits.perSecond,
    'Hottest key, read units/s': hottest.readUnits.perSecond,
  };
}

export const runFanInSection: Section = async function* ({
  quick,
  interface: selectedInterfaces,
  groups = 200,
  seconds,
  detail,
}) {
  for (const interfaceName of filterSelected(['library', 'direct'] as const, selectedInterfaces)) {
    for (const offered of quick ? [100] : [100, 310, 600]) {
      const load = await withLoadModel((model) =>
        model.measureFanIn(interfaceName, quick ? 20 : groups, offered, seconds ?? (quick ? 1 : 6)),
      );
      const times = { 'Median round trip, ms': load.p50, '99th percentile, ms': load.p99 };
      const rates = { 'Requests/s': offered, 'Replies/s': load.perSecond };
      yield ['fan-in', { Interface: interfaceName, ...rates, ...times, ...toLoadRow(load, detail) }];
    }
  }
};

export const runManyGroupsSection: Section = async function* ({
  quick,
  readers: selectedReaderCount,
  batch: batchSizes,
  seconds,
  detail,
}) {
  for (const batchSize of batchSizes ?? [100]) {
    for (const readerCount of selectedReaderCount ? [selectedReaderCount] : quick ? [1, 2] : [8, 16, 32, 64]) {
      const load = await withLoadModel((model) =>
        model.measureManyGroups(readerCount, batchSize, seconds ?? (quick ? 1 : 2)),
      );
      const rates = { 'Messages/s': load.perSecond, 'Messages/s per reader': load.perSecond / readerCount };
      yield ['many-groups', { Batch: batchSize, Readers: readerCount, ...rates, ...toLoadRow(load, detail) }];
    }
  }
};
