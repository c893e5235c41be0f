import { createChildProcessRunner } from '../child-process.ts';
import type * as runs from '../machine/routed.ts';
import type { BenchmarkCase } from '../workloads/workloads.ts';
import type { Section } from './section.ts';
import { measureSpeedRow } from './speed.ts';

const withHosts = createChildProcessRunner<typeof runs>('machine/routed.ts');

/** The counter workload in batches of 100 across two embedded hosts, compared with one host. */
export const runRoutedSection: Section = async function* (options) {
  const { quick, seconds = quick ? 0.2 : 4 } = options;
  for (const groupCount of [1, 64]) {
    const benchmarkCase: BenchmarkCase = {
      workload: 'counter',
      batchSize: 100,
      bodySize: '260B',
      groupCount,
      readerCount: Math.min(groupCount, 16),
    };
    const local = Number((await measureSpeedRow('library', benchmarkCase, { ...options, seconds }))['Messages/s']);
    const { perSecond } = await withHosts((remote) =>
      remote.measureRoutedSpeed({ ...benchmarkCase, interfaceName: 'library' }, seconds),
    );
    const rates = { 'Local, messages/s': local, 'Routed, messages/s': perSecond, 'Routed / local': perSecond / local };
    yield ['routed', { Conversations: groupCount, ...rates }];
  }
};

export const runTransmissionSection: Section = async function* ({ quick }) {
  const depths = quick ? [5000] : [10_000, 100_000, 1_000_000];
  for (const result of await withHosts((remote) => remote.measureTransmissionBacklogs(depths))) {
    const memory = {
      'Peak MB, sending host': result.senderMegabytes,
      'Peak MB, receiving host': result.receiverMegabytes,
    };
    yield ['transmission', { 'Queued for transmission': result.depth, 'Drained/s': result.perSecond, ...memory }];
  }
};
