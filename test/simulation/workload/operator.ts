import type { DeadLetterView } from '../../../src/protocol/admin-api.ts';
import type { ConversationView, MessageStatus } from '../../../src/protocol/responses.ts';
import { type Audit, type EndpointAddress, toEndpointKey } from '../history.ts';
import type { Workload } from './workload.ts';

/** Retries or skips failed messages, and pauses queues, during the fault phase. */
export async function runOperator(workload: Workload): Promise<void> {
  const { random, plan } = workload;
  for (let remaining = 3; remaining > 0; remaining--) {
    await workload.sleepRandomly();
    await workload.sleepRandomly();
    const failedCall = workload.history.calls.findLast(({ error }) => error);
    const failedMessage = failedCall?.delivery?.messages[failedCall.count ?? 0];
    if (failedMessage) await unblockEndpoint(workload, failedMessage, random.pick(['retry', 'skip']));
    else if (!plan.isLossless && random.chance(0.3)) {
      const queue = random.pick(plan.services);
      await workload.callWithRetries(({ admin }) => admin.pause(queue));
      await workload.sleepRandomly();
      await workload.callWithRetries(({ admin }) => admin.resume(queue));
    }
  }
}

export function unblockEndpoint(
  workload: Workload,
  { service, conversation }: EndpointAddress,
  kind: 'retry' | 'skip',
): Promise<void> {
  const call = workload.history.recordCall({ kind, service, conversation });
  return workload.executeCall(call, ({ admin }) => admin[kind](service, conversation));
}

export async function getConversationViews(
  workload: Workload,
  endpoints: Iterable<EndpointAddress> = workload.endpoints.values(),
): Promise<Map<string, ConversationView>> {
  const reads = [...endpoints].map(({ service, conversation }) =>
    workload.callWithRetries(({ api }) => api.conversation(service, conversation)),
  );
  const views = (await Promise.all(reads)).filter((view) => view !== undefined);
  return new Map(views.map((view) => [toEndpointKey(view), view]));
}

export const listAllDeadLetters = (workload: Workload): Promise<DeadLetterView[]> =>
  listDeadLetters(workload.plan.services, (read) => workload.callWithRetries(read));

export async function listDeadLetters(
  queues: string[],
  callBroker: Workload['callWithRetries'],
): Promise<DeadLetterView[]> {
  const deadLetters: DeadLetterView[] = [];
  for (const queue of queues) {
    let cursor: string | undefined;
    do {
      const page = await callBroker(({ admin }) => admin.setAside(queue, { cursor }));
      deadLetters.push(...(page?.messages ?? []));
      cursor = page?.cursor;
    } while (cursor);
  }
  return deadLetters;
}

export async function auditBroker(workload: Workload, views: Map<string, ConversationView>): Promise<Audit> {
  const { plan, deployment } = workload;
  const statuses = new Map<string, MessageStatus[]>();
  for (const [key, { service, conversation, sent }] of views) {
    const reads = Array.from({ length: sent }, (_, index) =>
      workload.callWithRetries(({ api }) => api.status(service, conversation, index + 1)),
    );
    statuses.set(key, (await Promise.all(reads)) as MessageStatus[]);
  }
  const states: Audit['states'] = [];
  for (const service of plan.uses.state ? plan.services : []) {
    for (const group of plan.groups) {
      const response = await workload.callWithRetries(({ api }) => api.getState(service, group));
      states.push({ service, group, state: response?.state as string });
    }
  }
  return {
    views,
    statuses,
    states,
    deadLetters: await listAllDeadLetters(workload),
    userRows: deployment.store.userRows,
  };
}
