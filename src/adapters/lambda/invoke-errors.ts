import type { TargetOutcome } from '../../ports/invoker.ts';
import { formatError, ParleyError } from '../../protocol/errors.ts';

/** Invoke's documented errors, other than 429, with which Lambda declines to start a function for the moment. */
const NOT_STARTED_YET = /^(EC2Throttled|EC2Unexpected|ResourceNotReady|SnapStartNotReady)Exception$/;
/** Invoke's documented 5xx errors for a function whose configuration prevents it from starting. */
const MISCONFIGURED = /^(EC2|ENI|KMS|Subnet|Invalid(Runtime|SecurityGroupID|SubnetID|ZipFile))/;
/**
 * Invoke's errors for an invalid event. They count as a crash, which blocks one conversation and not the whole queue.
 */
const EVENT_REJECTED = /^((SerializedRequestEntity|Request)TooLarge|InvalidRequestContent)Exception$/;
const NEVER_CONNECTED = new Set(['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN']);

interface InvokeError extends Error {
  code?: string;
  $metadata?: { httpStatusCode?: number };
}

/** Classifies an error of the Invoke call itself. An error thrown by the function arrives as a response instead. */
export function toTargetOutcome(error: unknown): TargetOutcome {
  const { name, code = '', $metadata } = error as InvokeError;
  const status = $metadata?.httpStatusCode ?? 0;
  const description = formatError(error);
  if (EVENT_REJECTED.test(name)) return { crashed: description };
  if (status === 429 || NOT_STARTED_YET.test(name) || NEVER_CONNECTED.has(code)) return { throttled: description };
  const isRejected = (status >= 400 && status < 500) || MISCONFIGURED.test(name) || name === 'CredentialsProviderError';
  return isRejected ? { unreachable: description } : { interrupted: description };
}

/** Converts a transient error of an asynchronous invocation to `unavailable`. Any other error is returned unchanged. */
export function toStartError(cause: unknown): unknown {
  const outcome = toTargetOutcome(cause);
  const isTransient = 'throttled' in outcome || 'interrupted' in outcome;
  return isTransient ? new ParleyError('unavailable', formatError(cause), { cause }) : cause;
}
