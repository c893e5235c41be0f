import type { ClientConfig } from '../../../adapters/aws-sdk/clients.ts';
import { createTimeouts } from '../../../adapters/aws-sdk/timeouts.ts';

/** For an operator's bulk work. The SDK retries throttling and server errors, with exponential backoff and jitter. */
export function createRetryingClient<Client>(
  ClientClass: new (config: object) => Client,
  config: ClientConfig,
): Client {
  return new ClientClass({ requestHandler: createTimeouts(30_000), maxAttempts: 10, ...config });
}

/** Resolves to undefined if `request` fails with the AWS error `errorName`. */
export function ignoreError<Output>(errorName: string, request: Promise<Output>): Promise<Output | undefined> {
  return request.catch((error: Error) => (error.name === errorName ? undefined : Promise.reject(error)));
}
