import type { TargetOutcome } from '../../../ports/invoker.ts';
import type { BrokerApi } from '../../../protocol/broker-api.ts';
import { formatError } from '../../../protocol/errors.ts';
import { MAX_LAMBDA_RESPONSE_BYTES } from '../../../protocol/limits.ts';

/** The second argument of a hosted function, where Lambda passes its own context. */
export interface HostedContext {
  getRemainingTimeInMillis(): number;
  /** `api` is direct access, for `pull` mode. `signal` aborts when the host stops or the function times out. */
  parley: { api: BrokerApi; url: string; signal: AbortSignal };
}

// biome-ignore lint/suspicious/noExplicitAny: each function declares its own view of the JSON event, as on Lambda
export type HostedFunction = (event: any, context: HostedContext) => unknown;

export interface HostedTarget {
  run: HostedFunction;
  /** The function's timeout. Default: the timeout of the call. */
  timeoutMs?: number;
}

/**
 * Calls a function as Lambda would: JSON in, JSON out, within a timeout. A function that times out is abandoned, not
 * killed.
 */
export async function invokeFunction(
  target: HostedTarget,
  call: { event: string; timeoutMs: number; host: HostedContext['parley'] },
): Promise<TargetOutcome> {
  const { run, timeoutMs = call.timeoutMs } = target;
  const deadline = performance.now() + timeoutMs;
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  call.host.signal.addEventListener('abort', abort);
  if (call.host.signal.aborted) abort();
  const { promise: timedOut, reject } = Promise.withResolvers<never>();
  const timeoutError = new Error(`The handler timed out after ${timeoutMs / 1000} s.`);
  const timer = setTimeout(reject, timeoutMs, timeoutError).unref();
  const context: HostedContext = {
    getRemainingTimeInMillis: () => Math.max(0, Math.floor(deadline - performance.now())),
    parley: { ...call.host, signal: controller.signal },
  };
  try {
    const response = JSON.stringify(await Promise.race([run(JSON.parse(call.event), context), timedOut])) ?? 'null';
    if (Buffer.byteLength(response) <= MAX_LAMBDA_RESPONSE_BYTES) return { response };
    return { crashed: "The handler's response is larger than the 6 MiB that Lambda allows." };
  } catch (error) {
    return { crashed: formatError(error) };
  } finally {
    clearTimeout(timer);
    call.host.signal.removeEventListener('abort', abort);
    abort();
  }
}
