import { GetAccountSettingsCommand, LambdaClient, type LambdaClientConfig } from '@aws-sdk/client-lambda';
import { createTimeouts } from '../../src/adapters/aws-sdk/timeouts.ts';
import { getErrorMessage } from '../../src/protocol/errors.ts';

export interface ExpectedLoad {
  /** The sum of `maxReaders` over the activated queues. */
  readerCount: number;
  /** HTTP calls that are in progress at the same time. */
  waitingCallerCount: number;
}

/** Returns a warning if the account's unreserved Lambda concurrency is too low for `load`, or cannot be read. */
export async function getQuotaWarning(config: LambdaClientConfig, load: ExpectedLoad): Promise<string | undefined> {
  const { readerCount, waitingCallerCount } = load;
  const requiredCount = 2 * readerCount + waitingCallerCount + 3;
  const requirement = `Executions needed = 2 for each reader + 1 for each HTTP call in progress + 3, which is ${requiredCount} for ${readerCount} readers and ${waitingCallerCount} callers.`;
  const client = new LambdaClient({ requestHandler: createTimeouts(5000), ...config });
  try {
    const { AccountLimit } = await client.send(new GetAccountSettingsCommand());
    const availableCount = AccountLimit?.UnreservedConcurrentExecutions ?? AccountLimit?.ConcurrentExecutions;
    if (availableCount === undefined) throw new Error('GetAccountSettings returned no limit');
    if (availableCount >= requiredCount) return undefined;
    return `This account has ${availableCount} unreserved concurrent Lambda executions in this Region. ${requirement} Below that, Lambda throttles and delivery is slower. Request more "Concurrent executions" for Lambda in Service Quotas.`;
  } catch (error) {
    return `The account's Lambda concurrency quota could not be read (${getErrorMessage(error)}). ${requirement}`;
  } finally {
    client.destroy();
  }
}
