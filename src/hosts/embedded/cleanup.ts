import { getErrorMessage } from '../../protocol/errors.ts';

/** Runs every step of `stack`. If several fail, rejects with an `AggregateError` whose message names each. */
export async function disposeAll(stack: AsyncDisposableStack): Promise<void> {
  try {
    await stack.disposeAsync();
  } catch (error) {
    if (!(error instanceof SuppressedError)) throw error;
    const errors = flattenSuppressed(error);
    throw new AggregateError(
      errors,
      `${errors.length} clean-up steps failed: ${errors.map(getErrorMessage).join('; ')}`,
    );
  }
}

function flattenSuppressed(error: unknown): unknown[] {
  return error instanceof SuppressedError ? [...flattenSuppressed(error.suppressed), error.error] : [error];
}
