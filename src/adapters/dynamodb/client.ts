import { DynamoDBClient, type DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import { createHttpOptions } from '../aws-sdk/http-options.ts';

/** A client that sends each call once. The broker decides what to retry. */
export function createDynamoClient(config: DynamoDBClientConfig = {}): DynamoDBClient {
  return new DynamoDBClient({
    requestHandler: createHttpOptions(5000),
    cacheMiddleware: true,
    ...config,
    maxAttempts: 1,
  });
}
