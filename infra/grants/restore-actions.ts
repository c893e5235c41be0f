const addPrefix = (service: string, actions: string[]): string[] => actions.map((action) => `${service}:${action}`);

const ITEM_ACTIONS = ['Scan', 'Query', 'GetItem', 'BatchGetItem', 'PutItem', 'DeleteItem', 'BatchWriteItem'];

/** The IAM actions that `parley restore` needs, by resource. Plain data, so that it can be read without loading CDK. */
export const RESTORE_ACTIONS = {
  stack: addPrefix('cloudformation', ['DescribeStacks', 'ListStackResources']),
  functions: addPrefix('lambda', [
    'GetFunctionConfiguration',
    'GetFunctionConcurrency',
    'PutFunctionConcurrency',
    'DeleteFunctionConcurrency',
  ]),
  tables: addPrefix('dynamodb', [
    'DescribeContinuousBackups',
    'RestoreTableToPointInTime',
    ...ITEM_ACTIONS,
    'ConditionCheckItem',
  ]),
  // RestoreTableToPointInTime requires read and write permissions on its target table.
  copies: addPrefix('dynamodb', [
    'DescribeTable',
    'DeleteTable',
    'RestoreTableToPointInTime',
    ...ITEM_ACTIONS,
    'UpdateItem',
  ]),
  bucket: addPrefix('s3', ['ListBucket', 'ListBucketVersions']),
  objects: addPrefix('s3', ['GetObject', 'PutObject', 'DeleteObjectVersion']),
  // To create a table under a customer managed key, DynamoDB describes the key and creates grants on it for the caller.
  key: addPrefix('kms', ['Encrypt', 'Decrypt', 'ReEncrypt*', 'GenerateDataKey*', 'DescribeKey', 'CreateGrant']),
};
