import type { TableName } from '../../ports/store.ts';

/** The resources and configuration of one deployed broker. */
export interface AwsSettings {
  tables: Record<TableName, string>;
  /** Holds large bodies. */
  bucket: string;
  /** The URL of the SQS queue whose delay messages invoke the scheduler. */
  clockQueue: string;
  /**
   * The name of the dispatcher's Lambda function. If set, a send can start its reader before the stream record arrives.
   */
  courier?: string;
  /** The broker's name for peers and metrics. If set, events are written to standard output as logs and metrics. */
  name?: string;
  /** How long a closed conversation's status is kept. */
  keepStatusMs?: number;
  /** Whether to store large bodies with gzip. Compressed bodies are read either way. */
  compressBodies?: boolean;
}

/** The environment variables that the construct sets and the functions read. */
export const environmentVariables = {
  url: 'PARLEY_URL',
  conversations: 'PARLEY_CONVERSATIONS_TABLE',
  queues: 'PARLEY_QUEUES_TABLE',
  catalog: 'PARLEY_CATALOG_TABLE',
  bucket: 'PARLEY_BUCKET',
  clockQueue: 'PARLEY_CLOCK_QUEUE',
  courier: 'PARLEY_COURIER',
  name: 'PARLEY_BROKER',
  keepStatusMs: 'PARLEY_KEEP_STATUS_MS',
  compressBodies: 'PARLEY_COMPRESS_BODIES',
  timeoutMs: 'PARLEY_TIMEOUT_MS',
} as const;

export function readAwsSettings(environment: NodeJS.ProcessEnv = process.env): AwsSettings {
  const getRequired = (name: string): string => {
    const value = environment[name];
    if (value) return value;
    throw new Error(
      `${name} is not set. broker.grantDirect(fn) sets it on a Lambda function; elsewhere pass on broker.directEnvironment.`,
    );
  };
  const keepStatus = environment[environmentVariables.keepStatusMs];
  if (keepStatus && !/^[1-9]\d*$/.test(keepStatus)) {
    throw new Error(
      `${environmentVariables.keepStatusMs} is ${JSON.stringify(keepStatus)}, not a whole number of milliseconds.`,
    );
  }
  return {
    tables: {
      conversations: getRequired(environmentVariables.conversations),
      queues: getRequired(environmentVariables.queues),
      catalog: getRequired(environmentVariables.catalog),
    },
    bucket: getRequired(environmentVariables.bucket),
    clockQueue: getRequired(environmentVariables.clockQueue),
    courier: environment[environmentVariables.courier],
    name: environment[environmentVariables.name],
    keepStatusMs: keepStatus ? Number(keepStatus) : undefined,
    compressBodies: environment[environmentVariables.compressBodies] === 'true',
  };
}
