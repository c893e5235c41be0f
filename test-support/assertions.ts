import { expect, vi } from 'vitest';
import { isProblem, type ParleyError, type ProblemCode } from '../src/protocol/errors.ts';
import type { limits } from '../src/protocol/limits.ts';

/** Asserts that `call` rejects with a `ParleyError` whose code is `code` and whose message matches every pattern. */
export async function expectError(
  call: Promise<unknown>,
  code: ProblemCode,
  ...patterns: (string | RegExp)[]
): Promise<ParleyError> {
  const outcome = await call.then(
    () => 'accepted',
    (thrown) => thrown,
  );
  const error = outcome as ParleyError;
  expect(isProblem(outcome) ? error.code : outcome, error.message).toBe(code);
  for (const pattern of patterns) expect(error.message).toMatch(pattern);
  return error;
}

export function expectLimitError(call: Promise<unknown>, limitName: keyof typeof limits): Promise<ParleyError> {
  return expectError(call, 'limit_exceeded', limitName);
}

/** Retries `assertion` until it passes, and returns its result. The timeout is in real time. */
export function waitUntil<T>(
  assertion: () => T | Promise<T>,
  { timeoutMs = 20_000, intervalMs = 25 } = {},
): Promise<T> {
  return vi.waitFor(assertion, { timeout: timeoutMs, interval: intervalMs });
}
