import type { PullEvent } from '../../../src/protocol/activation.ts';
import { isProblem } from '../../../src/protocol/errors.ts';
import { parseExact, stringifyExact } from '../../../src/protocol/exact-json.ts';
import type { ReceiveRequest } from '../../../src/protocol/requests.ts';
import type { Batch } from '../../../src/protocol/responses.ts';
import { type ActivationTarget, TargetCrashError } from '../deployment/deployment.ts';
import type { Delivery } from '../history.ts';
import { handleBatch } from './handler.ts';
import { buildUserWrites, type Workload } from './workload.ts';

/** A worker that polls during the fault phase. */
export async function runPoller(workload: Workload, queue: string, maxPolls: number): Promise<void> {
  const { random, plan } = workload;
  for (let remaining = maxPolls; remaining > 0 && workload.isFaultPhase; remaining--) {
    const queueEndpoints = [...workload.endpoints.values()].filter(({ service }) => service === queue);
    const request: ReceiveRequest = {};
    if (workload.shouldUse('filteredReceives', 0.25)) request.group = random.pick(plan.groups);
    else if (queueEndpoints.length > 0 && workload.shouldUse('filteredReceives', 0.3))
      request.conversation = random.pick(queueEndpoints).conversation;
    if (random.chance(0.25)) request.wait = 0.3;
    if (!(await readOnce(workload, queue, request))) await workload.sleepRandomly();
  }
}

export async function readUntilEmpty(workload: Workload, queue: string): Promise<void> {
  while (await readOnce(workload, queue));
}

export function createPullTarget(workload: Workload): ActivationTarget {
  return async (event) => {
    const { queue, groups } = JSON.parse(event) as PullEvent;
    for (const group of groups) await readOnce(workload, queue, { group });
    await readUntilEmpty(workload, queue);
    return 'null';
  };
}

/** The dispatcher commits the target's response, so the outcome of that commit is recorded as unknown. */
export function createPushTarget(workload: Workload): ActivationTarget {
  return async (event, earliestReadAt) => {
    const delivery = workload.history.recordDelivery(parseExact(event) as Batch, {}, earliestReadAt);
    await simulateProcessing(workload);
    const decision = handleBatch(workload, delivery);
    if (!decision) throw new TargetCrashError('Out of memory.');
    workload.history.recordCall({
      kind: 'commit',
      service: delivery.queue,
      delivery,
      ...decision,
      actions: decision.actions ?? [],
    });
    return stringifyExact(decision);
  };
}

async function readOnce(workload: Workload, queue: string, filter: ReceiveRequest = {}): Promise<boolean> {
  const { random, plan, history } = workload;
  const request = {
    ...filter,
    max: plan.uses.batches ? random.int(1, 5) : 1,
    lockFor: workload.isFaultPhase ? random.int(1, 4) : 4,
  };
  const startedAt = history.now();
  const batch = await workload.deployment
    .pickServer()
    .execute(({ api }) => api.receive(queue, request))
    .catch((error) => {
      if (!isProblem(error, 'busy', 'unavailable', 'unknown_conversation')) throw error;
    });
  if (!batch) return false;

  const delivery = history.recordDelivery(batch, request, startedAt);
  await simulateProcessing(workload);
  if (workload.shouldUse('lockExpiries', 0.15)) {
    const call = history.recordCall({ kind: 'renew', service: queue, delivery, lockFor: 2 });
    await workload.executeCall(call, ({ api }) => api.renew(queue, { lock: batch.lock, lockFor: call.lockFor }));
    await simulateProcessing(workload);
  }
  await completeDelivery(workload, delivery);
  return true;
}

async function completeDelivery(workload: Workload, delivery: Delivery): Promise<void> {
  const { queue, lock } = delivery;
  const decision = handleBatch(workload, delivery);
  if (!decision) return;
  const rollBack = (outcome = {}) => {
    const call = workload.history.recordCall({ kind: 'rollback', service: queue, delivery, count: 0, ...outcome });
    return workload.executeCall(call, ({ api }) => api.rollback(queue, { lock, ...outcome }));
  };
  const { count, error, retryAfter, actions = [] } = decision;
  if (count === 0 && workload.random.chance(0.7)) return rollBack({ error, retryAfter });

  const rowId = workload.shouldUse('userWrites', 0.5) ? `row-${workload.createId()}` : undefined;
  const call = workload.history.recordCall({ kind: 'commit', service: queue, delivery, rowId, ...decision, actions });
  const options = { writes: buildUserWrites(call), receipt: workload.plan.commitReceipts };
  await workload.executeCall(
    call,
    ({ api }) => api.commit(queue, { lock, ...decision }, options),
    workload.plan.commitReceipts,
  );
  if (call.outcome === 'rejected' && call.rejections.at(-1)?.code !== 'lock_lost') await rollBack();
}

/** Sometimes takes longer than the lock. */
function simulateProcessing(workload: Workload): Promise<void> {
  return workload.sleep(
    workload.shouldUse('lockExpiries', 0.2) ? workload.random.uniform(500, 7000) : workload.random.logUniform(1, 100),
  );
}
