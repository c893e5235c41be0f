import { Stack } from 'aws-cdk-lib';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { COPY_INFIX, STOPPED_FUNCTIONS } from '../../src/hosts/aws/restore/names.ts';
import type { Functions } from '../functions/functions.ts';
import { grantKeyViaServices } from '../storage/encryption.ts';
import type { Storage } from '../storage/storage.ts';
import { grantActions } from './permissions.ts';
import { RESTORE_ACTIONS } from './restore-actions.ts';

/** Lets `grantee` run `parley restore` and `parley restored --aws` on `broker`, and so read and overwrite all its data. */
export function grantRestore(
  broker: Construct & { storage: Storage; functions: Functions },
  grantee: IGrantable,
): void {
  const { tables, bucket } = broker.storage;
  const tableArns = Object.values(tables).map((table) => table.tableArn);
  const functionArns = STOPPED_FUNCTIONS.map((name) => broker.functions.all[name].functionArn);

  const copyArns = tableArns.map((arn) => `${arn}${COPY_INFIX}*`);
  grantActions(grantee, RESTORE_ACTIONS.stack, [Stack.of(broker).stackId]);
  grantActions(grantee, RESTORE_ACTIONS.functions, functionArns);
  grantActions(grantee, RESTORE_ACTIONS.tables, tableArns);
  grantActions(grantee, RESTORE_ACTIONS.copies, copyArns);
  grantActions(grantee, RESTORE_ACTIONS.bucket, [bucket.bucketArn]);
  grantActions(grantee, RESTORE_ACTIONS.objects, [bucket.arnForObjects('*')]);
  grantKeyViaServices(grantee, broker.storage.encryptionKey, RESTORE_ACTIONS.key, ['dynamodb', 's3']);
}
