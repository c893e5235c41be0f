import type { BrokerOptions, Ports } from '../../src/ports/ports.ts';
import { awsLatencies, type Latencies, type Latency } from '../../test-support/simulated-aws/fault-injector.ts';

export type BrokerSettings = Omit<BrokerOptions, keyof Ports>;

/** The broker's Lambda functions as deployed. test/cost/functions.test.ts compares this with the real settings. */
export const functionConfigs = {
  send: { megabytes: 1024, settings: { startsReaders: true } },
  receive: { megabytes: 1024, settings: { startsReaders: true } },
  activate: { megabytes: 512, settings: { startsReaders: true } },
  clock: { megabytes: 1024, settings: { startsReaders: true } },
  courier: { megabytes: 512, settings: { startsReaders: true } },
} satisfies Record<string, { megabytes: number; settings: BrokerSettings }>;

/** The settings of `connect` from `parley-broker/direct`. */
export const directSettings: BrokerSettings = { startsReaders: true };

/** The memory size of the user's handler, and of the outbox's functions. */
export const USER_MEGABYTES = 512;

/** `invoke` is an asynchronous invocation. It uses the published latency of SNS to Lambda, which includes one. */
export const latencies: Latencies = { ...awsLatencies, invoke: [73, 225] };

export const additionalLatencies = {
  /** The round trip of a synchronous invocation, with or without API Gateway. Estimated as that of SQS to Lambda. */
  call: awsLatencies.scheduledEvent,
  /** Estimated as the latency of PutItem. */
  sqsSend: awsLatencies.write,
  fifoToLambda: [28, 645],
} satisfies Record<string, Latency>;
