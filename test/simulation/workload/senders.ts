import type { Action } from '../../../src/protocol/requests.ts';
import type { Call } from '../history.ts';
import { buildBeginAction, buildMessage, buildRandomAction } from './actions.ts';
import { buildUserWrites, type Workload } from './workload.ts';

/** A client that acts as any service, on any endpoint that the workload knows. */
export async function runSender(workload: Workload): Promise<void> {
  const { random, plan } = workload;
  for (let remaining = plan.callsPerSender; remaining > 0; remaining--) {
    await workload.sleepRandomly();
    const endpoint =
      workload.endpoints.size > 0 && random.chance(0.7) ? random.pick([...workload.endpoints.values()]) : undefined;
    const service = endpoint?.service ?? random.pick(plan.services);
    const hasIdempotencyKey = workload.shouldUse('idempotencyKeys', 0.7);

    if (workload.shouldUse('state', 0.1)) await putState(workload, service, random.pick(plan.groups));
    else if (!endpoint && hasIdempotencyKey && random.chance(0.3)) await beginWithoutHandle(workload, service);
    else {
      const actions = [
        endpoint ? buildRandomAction(workload, endpoint.conversation) : buildBeginAction(workload, service),
      ];
      while (workload.shouldUse('transactions', 0.4)) {
        const serviceEndpoints = [...workload.endpoints.values()].filter((candidate) => candidate.service === service);
        actions.push(
          random.chance(0.3)
            ? buildBeginAction(workload, service)
            : buildRandomAction(workload, random.pick(serviceEndpoints).conversation),
        );
      }
      const call = await transact(
        workload,
        { service, actions },
        hasIdempotencyKey ? `key-${workload.createId()}` : undefined,
      );
      if (call.outcome === 'applied' && workload.shouldUse('forbidden', 0.3)) await sendForbiddenCall(workload, call);
    }
  }
}

export async function transact(
  workload: Workload,
  details: Pick<Call, 'service' | 'actions' | 'isForbidden' | 'rowId'>,
  idempotencyKey?: string,
): Promise<Call & { idempotencyKey?: string }> {
  const rowId = workload.shouldUse('userWrites', 0.5) ? `row-${workload.createId()}` : undefined;
  const call = workload.history.recordCall({ kind: 'transact', rowId, ...details });
  const options = { idempotencyKey, writes: buildUserWrites(call) };
  await workload.executeCall(
    call,
    ({ api }) => api.transact(call.service, { actions: call.actions }, options),
    !!idempotencyKey,
  );
  return Object.assign(call, { idempotencyKey });
}

export function putState(
  workload: Workload,
  service: string,
  group: string,
  state = `{"by" : ${workload.createId()}}`,
): Promise<void> {
  const call = workload.history.recordCall({ kind: 'putState', service, group, state });
  return workload.executeCall(call, ({ api }) => api.putState(service, group, { state }).then(() => {}));
}

async function beginWithoutHandle(workload: Workload, service: string): Promise<void> {
  const call = await transact(
    workload,
    { service, actions: [buildBeginAction(workload, service, false)] },
    `key-${workload.createId()}`,
  );
  const conversation = call.responses[0]?.results[0].conversation;
  if (conversation) workload.addEndpoint({ service, conversation });
}

/** Follows `appliedCall` with a call that must be rejected as a whole, although its first action is valid. */
async function sendForbiddenCall(workload: Workload, appliedCall: Call & { idempotencyKey?: string }): Promise<void> {
  const { service, idempotencyKey, rowId } = appliedCall;
  const validBegin = buildBeginAction(workload, service);
  const conversation = validBegin.begin?.conversation as string;
  const buildSendAction = (...messages): Action => ({ send: { conversation, messages } });
  const invalidActions = [
    buildSendAction({ type: 'Ack' }),
    buildSendAction(buildMessage(workload, 'Unknown')),
    buildSendAction({ type: 'Note', body: '{"cut' }),
    buildSendAction({ ...buildMessage(workload, 'Answer'), replyTo: 1 }),
    ...appliedCall.actions.filter((action) => action.begin),
  ];
  const details = { service, isForbidden: true, actions: [validBegin] };
  if (idempotencyKey && workload.random.chance(0.5)) await transact(workload, details, idempotencyKey);
  else if (rowId && workload.random.chance(0.5)) await transact(workload, { ...details, rowId });
  else await transact(workload, { ...details, actions: [validBegin, workload.random.pick(invalidActions)] });
}
