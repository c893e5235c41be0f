import { createContext, Script } from 'node:vm';

/** The total time by which one request's validations may exceed their allowances. */
const BUDGET_MS = 1000;
/**
 * The time that one validation may take without using the budget. It is far more than a typical body of this size
 * needs.
 */
const getAllowanceMs = (characterCount: number): number => 1 + characterCount / 2000;

export const TIMED_OUT = Symbol('timed out');

/** Returns `undefined` for a valid body, or else an error that completes a sentence whose subject is the body. */
export type Validator = (value: unknown, text: string) => string | undefined | typeof TIMED_OUT;

let spentMs = 0;
let watchdog: { script: Script; scope: { work?: () => unknown } } | undefined;

/**
 * Runs one validation. All validations in one synchronous run, such as those of one request, share `BUDGET_MS`.
 * `isInterruptible` adds a timeout that stops `work` even inside a regular expression or WebAssembly.
 * That timeout costs about 50 µs per call.
 */
export function runWithinBudget<Result>(
  isInterruptible: boolean,
  characterCount: number,
  work: () => Result,
): Result | typeof TIMED_OUT {
  if (spentMs >= BUDGET_MS) return TIMED_OUT;
  let elapsedMs = 0;
  const runTimed = (): Result => {
    const startMs = performance.now();
    const result = work();
    elapsedMs = performance.now() - startMs;
    return result;
  };
  const result = runWithTimeout(
    isInterruptible ? Math.ceil(BUDGET_MS + getAllowanceMs(characterCount)) : undefined,
    runTimed,
  );
  const excessMs = result === TIMED_OUT ? BUDGET_MS : elapsedMs - getAllowanceMs(characterCount);
  if (excessMs > 0) {
    if (spentMs === 0) queueMicrotask(resetBudget);
    spentMs += excessMs;
  }
  return result;
}

function resetBudget(): void {
  spentMs = 0;
}

function runWithTimeout<Result>(timeoutMs: number | undefined, work: () => Result): Result | typeof TIMED_OUT {
  try {
    if (timeoutMs === undefined) return work();
    watchdog ??= { script: new Script('work()'), scope: createContext({}) };
    watchdog.scope.work = work;
    return watchdog.script.runInContext(watchdog.scope, { timeout: timeoutMs });
  } catch (error) {
    // A RangeError is a stack overflow, caused by circular references or by excessive backtracking in a pattern.
    const isLimitExceeded =
      error instanceof RangeError || (error as { code?: string }).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    if (isLimitExceeded) return TIMED_OUT;
    throw error;
  } finally {
    if (watchdog) watchdog.scope.work = undefined;
  }
}
