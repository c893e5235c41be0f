import { UnsupportedFormatError } from '../../core/records/codec.ts';
import { StaleReadError } from '../../core/transaction/unit-of-work.ts';
import { isProblem, ParleyError } from '../../protocol/errors.ts';
import { reportInternalError } from '../../protocol/internal-error.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { getStoreErrorKind } from '../transaction/retry.ts';

/** Makes every method reject only with a `ParleyError`, and reports failures of the broker or its storage. */
export function withErrorReporting<Api extends object>(runtime: BrokerRuntime, api: Api): Api {
  const wrapMethod = (name: string, method: (...args: unknown[]) => Promise<unknown>) => {
    return async (...args: unknown[]): Promise<unknown> => {
      try {
        return await method(...args);
      } catch (error) {
        throw reportError(runtime, name, error);
      }
    };
  };
  return Object.fromEntries(Object.entries(api).map(([name, method]) => [name, wrapMethod(name, method)])) as Api;
}

function reportError(runtime: BrokerRuntime, during: string, error: unknown): ParleyError {
  if (error instanceof UnsupportedFormatError) {
    return reportError(runtime, during, new ParleyError('storage_failed', error.message, { cause: error }));
  }
  if (isProblem(error)) {
    const isStorageFailure = error.retried || error.code === 'storage_failed';
    if (isStorageFailure) runtime.ports.report({ event: 'error', during, error: error.message });
    return error;
  }
  if (error instanceof StaleReadError || getStoreErrorKind(error) === 'conflict') {
    return new ParleyError('busy', 'The records changed while they were read. Try again.', { cause: error });
  }
  return reportInternalError(runtime.ports.report, during, error);
}
