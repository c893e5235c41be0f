import type { TimeoutOptions } from '../../../src/client/calls/deadline.ts';
import type { ClientProcess } from './client-process.ts';
import type { Environment } from './environment.ts';
import type { Call } from './history.ts';

/** Shorter than a reservation, which a caller that cannot reach the broker fails to renew. */
const LONG_TIMEOUT_MS = 30_000;
/** Longer than a reservation, so that it has to be renewed. */
const FAULT_FREE_TIMEOUT_MS = 120_000;

export type CallDetails = Pick<Call, 'kind' | 'tag' | 'handle' | 'key'>;

/** Makes one library call with a random timeout, and sometimes an abort. Resolves when it ends or `client` crashes. */
export async function recordCall(
  environment: Environment,
  client: ClientProcess,
  details: CallDetails,
  invoke: (options: TimeoutOptions & { idempotencyKey?: string }) => Promise<unknown>,
): Promise<Call> {
  const { scheduler, random, plan, isUnderLoad } = environment;
  const longTimeoutMs = plan.isFaultFree ? FAULT_FREE_TIMEOUT_MS : LONG_TIMEOUT_MS;
  const timeoutMs = isUnderLoad && random.chance(0.35) ? Math.ceil(random.logUniform(20, 5000)) : longTimeoutMs;
  const abortMs = environment.shouldUse('aborts', 0.3) ? random.logUniform(5, 2000) : Infinity;
  const abort = new AbortController();
  if (abortMs < timeoutMs) scheduler.spawn(abortMs, async () => abort.abort());
  const options = { timeout: timeoutMs / 1000, signal: abort.signal, idempotencyKey: details.key };
  return recordTimedCall(environment, client, details, Math.min(timeoutMs, abortMs), () => invoke(options));
}

export async function recordTimedCall(
  { history, scheduler, fixture }: Environment,
  client: ClientProcess,
  details: CallDetails,
  timeoutMs: number,
  invoke: () => Promise<unknown>,
): Promise<Call> {
  const startedAt = scheduler.now;
  const call: Call = {
    ...details,
    id: history.calls.length,
    startedAt,
    deadlineAt: startedAt + timeoutMs,
    messages: [],
  };
  history.calls.push(call);
  fixture.tracer?.log(`client ${client.id}`, `call ${call.id}`, details, `timeout ${timeoutMs} ms`);
  const settled = invoke().then(
    (result) => ({ outcome: 'returned', messages: getMessages(result) }),
    (error) => ({ outcome: 'threw', error }),
  );
  const crashed = client.crashed.then(() => ({ outcome: 'crashed' }));
  Object.assign(call, await Promise.race([client.whileAlive(settled), crashed]), { endedAt: scheduler.now });
  const result = call.error?.message ?? call.messages.map(({ id }) => id);
  fixture.tracer?.log(`client ${client.id}`, `call ${call.id}`, call.outcome, result);
  fixture.countEvent(`${call.kind} ${call.outcome}`);
  return call;
}

function getMessages(result): Call['messages'] {
  return result?.unread ?? (result?.type ? [result] : []);
}
