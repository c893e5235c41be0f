import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { S3Client } from '@aws-sdk/client-s3';
import type { ClientConfig } from '../../adapters/aws-sdk/clients.ts';
import { scanTable } from '../../adapters/dynamodb/scan.ts';
import { undeleteObject } from '../../adapters/s3/undelete.ts';
import { type RestoreReport, repairAfterRestore } from '../../broker/restore/restore.ts';
import { createAwsPorts } from './ports.ts';
import { createRetryingClient } from './restore/retrying-client.ts';
import { type AwsSettings, readAwsSettings } from './settings.ts';

/** Repairs a deployed broker's tables after a restore, with the caller's credentials. */
export function repairTables(
  settings: AwsSettings = readAwsSettings(),
  config: ClientConfig = {},
): Promise<RestoreReport> {
  const [dynamodb, s3] = [createRetryingClient(DynamoDBClient, config), createRetryingClient(S3Client, config)];
  // Nothing is scheduled: the functions may still be stopped, and the first sweep finds all due work.
  const ports = {
    ...createAwsPorts(settings, config),
    scheduleEvent: async (): Promise<void> => {},
    report: undefined,
  };
  return repairAfterRestore(ports, {
    scan: (table) => scanTable(dynamodb, settings.tables, table),
    undeleteBlob: (id) => undeleteObject(s3, settings.bucket, id),
  });
}
