import { findEndpoint } from '../../core/conversations/endpoint.ts';
import { refs } from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import type { InlinedSegment } from '../../core/transaction/unit-of-work.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { executeTransaction } from '../transaction/execute.ts';

/** How long a watch lease retains a segment that `queue` consumes now. Undefined without a lease. It reads nothing. */
export function getWatchRetentionMs(runtime: BrokerRuntime, queue: string): number | undefined {
  return (runtime.catalog.findCachedSettings(queue)?.watchedUntil ?? 0) > runtime.ports.now()
    ? timing.watchRetentionMs
    : undefined;
}

/**
 * Retains the consumed inline segments of watched queues, which have no record for `removeConsumedSegments` to retain.
 */
export async function retainInlineSegments(runtime: BrokerRuntime, consumed: InlinedSegment[]): Promise<void> {
  const retainSegment = async ({ name, segment }: InlinedSegment): Promise<void> => {
    const retainMs = getWatchRetentionMs(runtime, name.queue);
    if (retainMs === undefined) return;
    await runBestEffort(runtime, 'watch', () =>
      executeTransaction(runtime, (unitOfWork) => {
        const endpoint = findEndpoint(unitOfWork, segment);
        if (!endpoint || endpoint.erasing) return;
        unitOfWork.put(refs.retained(segment, segment.last), { ...segment, until: unitOfWork.now + retainMs });
      }),
    );
  };
  await Promise.all(consumed.map(retainSegment));
}
