import { validateSchedule } from '../../catalog/schedule.ts';
import { getReaderPoolState, updateMonitor } from '../../core/activation/slots.ts';
import type { QueueControl } from '../../core/records/admin-types.ts';
import { refs } from '../../core/records/keys.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import { type Activation, activationSchema } from '../../protocol/activation.ts';
import { ParleyError } from '../../protocol/errors.ts';
import { parseInput } from '../../protocol/validate.ts';
import { getCurrentWindow } from '../activation/schedule.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { CATALOG_CACHE_TTL_MS } from '../runtime/catalog-cache.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';

type ControlEdit = Omit<QueueControl, 'queue'>;

export function parseActivation(input: unknown): Activation {
  const activation = parseInput(activationSchema, input, 'activation');
  const errors = activation.schedule ? validateSchedule(activation.schedule) : [];
  if (errors.length === 0) return activation;
  const detail = `The schedule is not valid. ${errors.map(({ message }) => message).join(' ')}`;
  throw new ParleyError('invalid_request', detail, { errors });
}

export function getControls(unitOfWork: UnitOfWork): Map<string, QueueControl> {
  const record = unitOfWork.get(refs.controls);
  return new Map((record ? unitOfWork.getContent(record) : []).map((control) => [control.queue, control]));
}

/** Returns the queues that the edits change. */
export function editControls(unitOfWork: UnitOfWork, edits: Map<string, ControlEdit>, dryRun = false): string[] {
  const controls = getControls(unitOfWork);
  const changed = Array.from(edits).flatMap(([queue, edit]) => {
    const before = controls.get(queue) ?? { queue };
    const after = { ...before, ...edit };
    if (JSON.stringify(after) === JSON.stringify(before)) return [];
    if (after.paused || after.activation || (after.watchedUntil ?? 0) > unitOfWork.now) controls.set(queue, after);
    else controls.delete(queue);
    return [queue];
  });
  if (changed.length > 0 && !dryRun) unitOfWork.put(refs.controls, { content: [...controls.values()] });
  return changed;
}

export async function editControl(
  runtime: BrokerRuntime,
  queue: string,
  edit: (current: QueueControl) => ControlEdit,
): Promise<void> {
  await writeControl(runtime, queue, edit);
  await applyControlChanges(runtime, [queue]);
}

export async function writeControl(
  runtime: BrokerRuntime,
  queue: string,
  edit: (current: QueueControl) => ControlEdit,
): Promise<void> {
  await runtime.catalog.getSettings(queue);
  await runtime.mutex.runExclusive('/catalog', () =>
    runTransaction(runtime, (unitOfWork) =>
      editControls(unitOfWork, new Map([[queue, edit(getControls(unitOfWork).get(queue) ?? { queue })]])),
    ),
  );
}

/**
 * Clears the backoff of each activated queue, and schedules a check for now and for when all catalog caches have
 * expired.
 */
export async function applyControlChanges(runtime: BrokerRuntime, queues: string[]): Promise<void> {
  const { settings } = await runtime.catalog.refresh();
  for (const queue of queues) {
    const dispatch = settings.get(queue)?.dispatch;
    if (!dispatch) continue;
    await runBestEffort(runtime, 'activation', async () => {
      await runTransaction(runtime, (unitOfWork) =>
        updateMonitor(unitOfWork, queue, (monitor) => {
          monitor.backoff = undefined;
          monitor.window = dispatch.schedule && getCurrentWindow(dispatch.schedule, monitor, unitOfWork.now);
        }),
      );
      for (const delayMs of [0, CATALOG_CACHE_TTL_MS + 1000])
        await runtime.ports.scheduleEvent(runtime.ports.now() + delayMs, { queue });
    });
  }
}

export async function triggerActivation(runtime: BrokerRuntime, queue: string): Promise<void> {
  const { dispatch, paused } = await runtime.catalog.getSettings(queue);
  if (!dispatch || paused) {
    const cause = paused ? 'is paused. Resume it first' : 'has no activation, so there is no reader to start';
    throw new ParleyError('invalid_request', `Queue ${queue} ${cause}.`);
  }
  await runTransaction(runtime, (unitOfWork) =>
    updateMonitor(unitOfWork, queue, (monitor) => {
      const window = dispatch.schedule && getCurrentWindow(dispatch.schedule, monitor, unitOfWork.now);
      monitor.window = window && { ...window, opensAt: Math.min(window.opensAt, unitOfWork.now) };
      monitor.backoff = undefined;
    }),
  );
  await runtime.ports.scheduleEvent(runtime.ports.now(), { queue });
}

/**
 * Frees all reader slots of `queue`. Only for a host that knows that no reader is running, as at the embedded host's
 * start.
 */
export async function freeReaderSlots(runtime: BrokerRuntime, queue: string): Promise<void> {
  const { occupiedSlots } = await runTransaction(runtime, (unitOfWork) => {
    updateMonitor(unitOfWork, queue, (monitor) => {
      monitor.recheckAt = undefined;
    });
    return getReaderPoolState(unitOfWork, queue);
  });
  await runtime.ports.store.remove(Array.from(occupiedSlots.keys(), (slot) => refs.slot(queue, slot).key));
}
