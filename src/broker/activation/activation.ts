import pMap from 'p-map';
import { getReaderPoolState, selectSlotsToFill, updateMonitor } from '../../core/activation/slots.ts';
import type { Monitor } from '../../core/records/activation-types.ts';
import { refs } from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import { isTransient } from '../../protocol/errors.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { queryReadyIndex } from '../delivery/ready-index.ts';
import type { DispatchConfig, QueueSettings } from '../runtime/queue-settings.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { SCHEDULING_HORIZON_MS } from '../runtime/scheduling.ts';
import { executeTransaction } from '../transaction/execute.ts';
import { closeDrainedWindow, getCurrentWindow } from './schedule.ts';
import { retryLateStarts, START_CONCURRENCY, startReader } from './start.ts';

const RECHECK_MS = 3000;
const OUTAGE_RECHECK_MS = 1000;
const MAX_GROUPS_PER_READER = 20;

/**
 * The queue's settings, if its readers may run. With `refreshOnMiss`, a negative result from the cached
 * catalog is confirmed against the stored one.
 */
export async function findEnabledSettings(
  runtime: BrokerRuntime,
  queue: string,
  refreshOnMiss = false,
): Promise<QueueSettings | undefined> {
  const settings = await runtime.catalog.getSettings(queue);
  if (settings.dispatch && !settings.paused && settings.dispatch.maxReaders > 0) return settings;
  if (!refreshOnMiss) return undefined;
  await runtime.catalog.refresh();
  return findEnabledSettings(runtime, queue);
}

/**
 * Starts the readers that `queue` needs. With `candidateGroups`, which come from the stream, it checks only those
 * groups, and otherwise queries the ready index. While the queue has work or a reader, it schedules one recheck.
 */
export function checkQueue(runtime: BrokerRuntime, queue: string, candidateGroups?: string[]): Promise<void> {
  return withRecheckOnOutage(runtime, queue, () => startNeededReaders(runtime, queue, candidateGroups));
}

/**
 * Schedules a recheck of `queue` if `task` fails with a transient error, since the queue would otherwise wait for the
 * sweep.
 */
export async function withRecheckOnOutage(
  runtime: BrokerRuntime,
  queue: string,
  task: () => Promise<void>,
): Promise<void> {
  try {
    await task();
  } catch (error) {
    const scheduleRecheck = (): Promise<void> =>
      runtime.ports.scheduleEvent(runtime.ports.now() + OUTAGE_RECHECK_MS, { queue });
    if (isTransient(error)) await runBestEffort(runtime, 'schedule event', scheduleRecheck);
    throw error;
  }
}

async function startNeededReaders(runtime: BrokerRuntime, queue: string, candidateGroups?: string[]): Promise<void> {
  const dispatch = (await findEnabledSettings(runtime, queue, true))?.dispatch;
  if (!dispatch) return;
  const { result: pool, snapshot } = await executeTransaction(runtime, (unitOfWork) =>
    getReaderPoolState(unitOfWork, queue),
  );
  const { schedule } = dispatch;
  const now = runtime.ports.now();
  let window = schedule && getCurrentWindow(schedule, pool.monitor, now);
  let isBusy = false;

  if (!window || window.opensAt <= now) {
    const hasFreeSlot = selectSlotsToFill(pool, dispatch, Infinity, now).length > 0;
    const { waiting, locked } = candidateGroups
      ? { waiting: hasFreeSlot ? await filterWaitingGroups(runtime, queue, candidateGroups) : [], locked: 0 }
      : await queryWaitingGroups(runtime, queue, dispatch);
    const slots = selectSlotsToFill(pool, dispatch, waiting.length, now);
    const startInSlot = (slot: number, slotIndex: number): Promise<void> => {
      const groups = waiting
        .filter((_, groupIndex) => groupIndex % slots.length === slotIndex)
        .slice(0, MAX_GROUPS_PER_READER);
      return startReader(runtime, queue, slot, groups);
    };
    await pMap(slots, startInSlot, { concurrency: START_CONCURRENCY });
    await retryLateStarts(runtime, queue, pool.occupiedSlots);
    isBusy = candidateGroups !== undefined || waiting.length + locked + pool.occupiedSlots.size > 0;
    if (!isBusy && schedule && window) window = closeDrainedWindow(schedule, window, now);
  }

  const opensAt = window?.opensAt ?? Infinity;
  const earliestRecheckAt = Math.max(now + RECHECK_MS, pool.monitor.backoff?.retryAt ?? 0);
  const recheckAt = isBusy || opensAt <= now ? earliestRecheckAt : opensAt;
  const claimRecheck = (monitor: Monitor): boolean => {
    // Another process may have advanced `monitor.window` since it was read.
    if (JSON.stringify(monitor.window) === JSON.stringify(pool.monitor.window)) monitor.window = window;
    const isScheduled = (monitor.recheckAt ?? 0) > now + timing.maxClockSkewMs && (monitor.recheckAt ?? 0) <= recheckAt;
    if (isScheduled || recheckAt > now + SCHEDULING_HORIZON_MS) return false;
    monitor.recheckAt = recheckAt;
    return true;
  };
  if (await runTransaction(runtime, (unitOfWork) => updateMonitor(unitOfWork, queue, claimRecheck), { snapshot }))
    await runtime.ports.scheduleEvent(recheckAt, { queue });
}

async function queryWaitingGroups(
  runtime: BrokerRuntime,
  queue: string,
  { maxReaders }: DispatchConfig,
): Promise<{ waiting: string[]; locked: number }> {
  const { waiting, locked } = await queryReadyIndex(runtime, queue, Math.min(2 * maxReaders + 1, 1000));
  return { waiting: waiting.map(({ group }) => group), locked };
}

/** Omits the groups that are no longer ready or are locked, since a running reader is often faster than the stream. */
async function filterWaitingGroups(
  runtime: BrokerRuntime,
  queue: string,
  candidateGroups: string[],
): Promise<string[]> {
  const groups = [...new Set(candidateGroups)];
  const groupItems = await runtime.ports.store.get(groups.map((group) => refs.group({ queue, group }).key));
  return groups.filter((_, index) => groupItems[index]?.ready && groupItems[index].ready.lockInfo === undefined);
}

/**
 * The next time at which readers may start: the start of the next schedule window or the end of the activation backoff.
 */
export async function getNextOpeningTime(runtime: BrokerRuntime, queue: string): Promise<number> {
  const dispatch = (await findEnabledSettings(runtime, queue))?.dispatch;
  if (!dispatch) return Infinity;
  const monitor = await runTransaction(runtime, (unitOfWork) => unitOfWork.get(refs.monitor(queue)) ?? {});
  const now = runtime.ports.now();
  const window = dispatch.schedule && getCurrentWindow(dispatch.schedule, monitor, now);
  return Math.min(...[window?.opensAt ?? 0, monitor.backoff?.retryAt ?? 0].filter((time) => time > now));
}
