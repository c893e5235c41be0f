import { environmentVariables } from './settings.ts';

/** Reserved for the final log line or response. */
const MARGIN_MS = 3000;

/**
 * The time by which this invocation must finish, in epoch ms. The configured timeout is an upper bound, since an
 * emulator's `getRemainingTimeInMillis` is missing or inaccurate.
 */
export function getInvocationDeadline(
  context: { getRemainingTimeInMillis?(): number },
  environment: NodeJS.ProcessEnv = process.env,
  now = Date.now(),
): number {
  const timeoutMs = Number(environment[environmentVariables.timeoutMs]);
  if (!(timeoutMs > 0)) throw new Error(`${environmentVariables.timeoutMs} must hold this function's timeout.`);
  return now + Math.min(timeoutMs, context.getRemainingTimeInMillis?.() ?? timeoutMs) - MARGIN_MS;
}
