import { decodeSortableNumber } from '../../src/core/records/keys.ts';
import type { Item } from '../../src/ports/store.ts';
import type { SimulatedDeployment } from './deployment/deployment.ts';
import { type EndpointAddress, parseTag, toEndpointKey } from './history.ts';
import { assertInvariant, type Invariant } from './model/violation.ts';
import { hasPendingWork } from './stored-records.ts';
import { getConversationViews } from './workload/operator.ts';
import { readUntilEmpty } from './workload/readers.ts';
import type { Workload } from './workload/workload.ts';

const MINUTE_MS = 60_000;
const MAX_SWEEPS = 150;

/** Runs the readers and scheduled events, with no sweep, until nothing has been delivered for `quietMs`. */
export async function runUntilQuiet(workload: Workload, quietMs: number): Promise<void> {
  const { plan, history } = workload;
  const polledQueues = plan.services.filter((queue) => plan.queues[queue].reader === 'poll');
  const pollQueues = () => Promise.all(polledQueues.map((queue) => readUntilEmpty(workload, queue)));
  await pollQueues();
  for (let deliveryCount = -1; deliveryCount < history.deliveries.length;) {
    deliveryCount = history.deliveries.length;
    await workload.sleep(quietMs);
    await pollQueues();
  }
}

/**
 * Sweeps until `isDone`, skipping the minutes in which no record is due. It reads the store only to know when to stop:
 * work that the broker has lost is not waited for, so the model reports it.
 */
export async function sweepUntil(
  workload: Workload,
  invariant: Invariant,
  isDone: () => boolean | Promise<boolean>,
): Promise<void> {
  for (let sweepCount = 0; !(await isDone()); sweepCount++) {
    await sweepWhenDue(workload.deployment, listPendingItems(workload), sweepCount, invariant);
    await runUntilQuiet(workload, 500);
  }
}

/** Sweeps after a minute, or when the first of `pending` is due. Fails once `sweepCount` reaches `MAX_SWEEPS`. */
export async function sweepWhenDue(
  deployment: SimulatedDeployment,
  pending: Item[],
  sweepCount: number,
  invariant: Invariant,
): Promise<void> {
  const { scheduler } = deployment.faults;
  const keys = pending.map(({ key }) => `${key.partition} ${key.sort}`);
  assertInvariant(sweepCount < MAX_SWEEPS, invariant, `not drained after ${sweepCount} sweeps: ${keys}`);
  const dueTimes = pending.map(({ due, ready }) => (ready || !due ? 0 : decodeSortableNumber(due.sort)));
  const untilDueMs = dueTimes.length > 0 ? Math.min(...dueTimes) - scheduler.now : 0;
  await scheduler.sleep(Math.max(MINUTE_MS, untilDueMs + 1000));
  deployment.store.tables.deleteExpired();
  await deployment.runSweep();
}

const listPendingItems = ({ deployment }: Workload) => deployment.store.tables.listAll().filter(hasPendingWork);

export function isIdle(workload: Workload): boolean {
  return workload.deployment.runningCount === 0 && listPendingItems(workload).length === 0;
}

/** Whether every message is processed, except those of endpoints that sent a poison message. */
export async function isOnlyPoisonLeft(workload: Workload): Promise<boolean> {
  const poisonSenders = new Set<string>();
  for (const { service, actions, responses } of workload.history.calls) {
    for (const [index, { begin, send }] of actions.entries()) {
      const { conversation = responses[0]?.results[index].conversation, messages = [] } = begin ?? send ?? {};
      const hasPoison = messages.some(({ body = '' }) => workload.poisonTags.has(parseTag(body)));
      if (hasPoison) poisonSenders.add(toEndpointKey({ service, conversation } as EndpointAddress));
    }
  }
  const otherEndpoints = [...workload.endpoints.values()].filter(
    (endpoint) => !poisonSenders.has(toEndpointKey(endpoint)),
  );
  for (const { service, conversation, sent } of (await getConversationViews(workload, otherEndpoints)).values()) {
    const response =
      sent > 0 ? await workload.callWithRetries(({ api }) => api.status(service, conversation, sent)) : undefined;
    if (response && ['queued', 'processing', 'quarantined'].includes(response.status)) return false;
  }
  return true;
}
