import type { DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import { createHttpOptions } from './http-options.ts';

/** Passed to every AWS client. The SDK resolves omitted fields from its default provider chains. */
export type ClientConfig = Pick<DynamoDBClientConfig, 'region' | 'credentials'> & { endpoint?: string };

/** HTTP options for a call that only schedules work. If the call is lost, the sweep schedules the work again. */
export const shortCallOptions = createHttpOptions(3000);

/**
 * Runs `load` on the first call and caches its promise. This keeps an SDK out of the cold start of a function that may
 * never use it.
 */
export function createLazyLoader<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  return () => {
    loading ??= load();
    return loading;
  };
}
