import type { CancellationReason, DynamoDBServiceException } from '@aws-sdk/client-dynamodb';
import { StoreError, TransactionInProgressError } from '../../ports/store.ts';
import { getErrorMessage } from '../../protocol/errors.ts';

type SdkError = Error & {
  $metadata?: DynamoDBServiceException['$metadata'] & { clockSkewCorrected?: boolean };
  CancellationReasons?: CancellationReason[];
};

/**
 * The number of a transaction's actions that are the broker's, which come first, and the number that are the user's.
 */
export interface TransactionItemCounts {
  broker: number;
  user: number;
}

const BUSY_ERROR_NAMES = new Set([
  'ProvisionedThroughputExceededException',
  'ReplicatedWriteConflictException',
  'RequestLimitExceeded',
  'ThrottlingException',
  'TransactionConflictException',
]);
const BUSY_REASON_CODES = new Set(['ProvisionedThroughputExceeded', 'ThrottlingError', 'TransactionConflict']);

/**
 * Converts an SDK error that the broker can handle to a `StoreError`. Any other error, such as denied access, is
 * returned unchanged.
 */
export function toStoreError(thrown: unknown, itemCounts: TransactionItemCounts = { broker: 1, user: 0 }): Error {
  const error = thrown as SdkError;
  // The SDK adds `$metadata` to every error that occurs after it has begun to send.
  if (!error.$metadata) return error;
  const { httpStatusCode: status = 0, attempts = 1, clockSkewCorrected } = error.$metadata;
  const options = { cause: error };

  if (error.name === 'TransactionInProgressException') return new TransactionInProgressError(options);
  const isRejected = status >= 400 && status < 500 && status !== 408;
  // With `attempts` above 1, the SDK's retry may have been rejected because its first attempt applied.
  if (!isRejected || attempts > 1) {
    return new StoreError(
      'unknown',
      `DynamoDB returned no definitive response: ${getErrorMessage(error) || error.name}`,
      options,
    );
  }
  if (error.name === 'ConditionalCheckFailedException') return new StoreError('conflict', error.message, options);
  if (BUSY_ERROR_NAMES.has(error.name) || clockSkewCorrected) return new StoreError('busy', error.message, options);
  if (error.name === 'TransactionCanceledException') return classifyCancellation(error, itemCounts);
  // The broker has just read its own tables, so a missing table is the user's.
  if (itemCounts.user > 0 && ['ValidationException', 'ResourceNotFoundException'].includes(error.name)) {
    return new StoreError('refused', `DynamoDB rejected the writes: ${error.message}`, options);
  }
  return error;
}

function classifyCancellation(error: SdkError, { broker: brokerCount }: TransactionItemCounts): Error {
  const reasons = error.CancellationReasons ?? [];
  const options = { cause: error };
  if (reasons.slice(0, brokerCount).some(({ Code }) => Code === 'ConditionalCheckFailed')) {
    return new StoreError('conflict', error.message, options);
  }
  // Checked before `refused`, since DynamoDB has not evaluated the condition of a busy item.
  if (reasons.some(({ Code = '' }) => BUSY_REASON_CODES.has(Code)))
    return new StoreError('busy', error.message, options);

  const failedIndex = reasons.findIndex(({ Code = 'None' }) => Code !== 'None');
  if (failedIndex < brokerCount) return error;
  const reason = reasons[failedIndex]?.Message ?? reasons[failedIndex]?.Code;
  return new StoreError('refused', `DynamoDB rejected writes[${failedIndex - brokerCount}]: ${reason}`, options);
}
