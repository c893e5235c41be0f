import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isService, type ServiceDefinition } from '../catalog/definitions.ts';
import type { AdminApi } from '../protocol/admin-api.ts';
import type { BrokerApi } from '../protocol/broker-api.ts';
import type { Duration } from '../protocol/duration.ts';
import { createBoundedAdmin, createBoundedApi } from './calls/bounded-api.ts';
import type { Channel } from './calls/channel.ts';
import { parseDurationOption, type TimeoutOptions } from './calls/deadline.ts';
import { type Runtime, systemRuntime } from './calls/runtime.ts';
import { ServiceClient } from './conversations/service-client.ts';
import { toJson } from './messages/json.ts';
import { getSchemaOutput, runSchema } from './messages/schema.ts';

/** A broker, reached over HTTP or directly. */
export interface Connection {
  /** Acts as one service. */
  as<S extends ServiceDefinition>(service: S): ServiceClient<S>;
  /** The groups of a queue, or of a service's own queue. */
  queue(queue: ServiceDefinition | string): QueueClient;
  /** The administration API. */
  readonly admin: AdminApi;
  /** The untyped calls beneath this library, where bodies and state are JSON text. */
  readonly api: BrokerApi;
  /** @internal */
  readonly runtime?: Runtime;
  /** @internal */
  readonly usesShortPolls?: boolean;
}

export interface ConnectionOptions {
  /** The default timeout of each call, retries included. Default: 60 s. */
  timeout?: Duration;
}

export interface QueueClient {
  /** The group's state, or `null` if it has none. */
  state(group: string, schema?: undefined, options?: TimeoutOptions): Promise<unknown>;
  state<Schema extends StandardSchemaV1>(
    group: string,
    schema: Schema,
    options?: TimeoutOptions,
  ): Promise<StandardSchemaV1.InferOutput<Schema> | null>;
  /** The exact JSON text. */
  rawState(group: string, options?: TimeoutOptions): Promise<string>;
  /** `null` removes the state. Rejected with `group_locked` while a reader holds the group's lock. */
  setState(group: string, state: NonNullable<unknown> | null, options?: TimeoutOptions): Promise<void>;
}

const DEFAULT_TIMEOUT = '60s';

export function createConnection(
  { api, admin }: { api: BrokerApi; admin: AdminApi },
  options: ConnectionOptions & Partial<Pick<Channel, 'runtime' | 'usesShortPolls'>> = {},
): Connection {
  const { timeout = DEFAULT_TIMEOUT, runtime = systemRuntime, usesShortPolls = false } = options;
  const channel: Channel = { api, runtime, usesShortPolls, defaultTimeoutMs: parseDurationOption('timeout', timeout) };
  const boundedApi = createBoundedApi(channel);
  return {
    api: boundedApi,
    admin: createBoundedAdmin(channel, admin),
    runtime,
    usesShortPolls,
    as(service) {
      if (!isService(service)) throw new TypeError('as() takes a value made by service().');
      return new ServiceClient(channel, service);
    },
    queue: (queue) => createQueueClient(boundedApi, typeof queue === 'string' ? queue : queue.queue),
  };
}

function createQueueClient(api: BrokerApi, queue: string): QueueClient {
  const getRawState = async (group: string, options?: TimeoutOptions): Promise<string> =>
    (await api.getState(queue, group, options)).state;
  return {
    rawState: getRawState,
    async state(group: string, schema?: StandardSchemaV1, options?: TimeoutOptions) {
      const state: unknown = JSON.parse(await getRawState(group, options));
      return state === null ? null : getSchemaOutput(await runSchema(schema, state), "The group's stored state");
    },
    async setState(group, state, options) {
      if (state === undefined) throw new TypeError('setState takes a state, or null to remove it.');
      await api.putState(queue, group, { state: toJson(state, 'The state') }, options);
    },
  };
}
