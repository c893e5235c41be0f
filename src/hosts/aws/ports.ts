import type { ClientConfig } from '../../adapters/aws-sdk/clients.ts';
import { createLogReporter } from '../../adapters/cloudwatch/report.ts';
import { createDynamoClient } from '../../adapters/dynamodb/client.ts';
import { createDynamoStore } from '../../adapters/dynamodb/store.ts';
import { createHttpPeers } from '../../adapters/http-peer/peer-client.ts';
import { createLambdaInvoker } from '../../adapters/lambda/invoker.ts';
import { createS3BlobStore } from '../../adapters/s3/blob-store.ts';
import { createSqsScheduler } from '../../adapters/sqs/event-queue.ts';
import type { BrokerOptions } from '../../ports/ports.ts';
import { type AwsSettings, readAwsSettings } from './settings.ts';

/** What `createBroker` needs on AWS, in the broker's own functions and in a client with direct access alike. */
export function createAwsPorts(settings: AwsSettings = readAwsSettings(), config: ClientConfig = {}): BrokerOptions {
  return {
    store: createDynamoStore(createDynamoClient(config), settings.tables),
    blobs: createS3BlobStore(settings.bucket, config, { compress: settings.compressBodies }),
    invoker: createLambdaInvoker(settings.courier, config),
    scheduleEvent: createSqsScheduler(settings.clockQueue, config),
    name: settings.name,
    createPeerClient: createHttpPeers(),
    now: Date.now,
    report: settings.name ? createLogReporter(settings.name) : undefined,
    startsReaders: Boolean(settings.courier),
    keepStatusMs: settings.keepStatusMs,
  };
}
