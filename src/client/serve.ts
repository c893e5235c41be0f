import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ServiceDefinition } from '../catalog/definitions.ts';
import type { BatchResult } from '../consumer/drain.ts';
import {
  type ActivationInput,
  PULL_THROTTLED_RESPONSE,
  type PullEvent,
  SEND_RAW_RESPONSE,
} from '../protocol/activation.ts';
import { isThrottled, quoteText } from '../protocol/errors.ts';
import type { Batch, Message } from '../protocol/responses.ts';
import { guardCallback } from '../util/callbacks.ts';
import { connect } from './connect.ts';
import {
  createDeadlineCheck,
  getReserveMs,
  isPullEvent,
  type PushEvent,
  parsePushEvent,
  serializeDecision,
} from './handlers/lambda-events.ts';
import { processBatch } from './handlers/process-batch.ts';
import {
  createServiceBinding,
  type Handlers,
  type InferState,
  type ServiceBinding,
} from './handlers/service-binding.ts';
import {
  runPullInvocation,
  startWorker,
  type Worker,
  type WorkerConfig,
  type WorkerConnection,
  type WorkOptions,
} from './handlers/worker.ts';

export interface ServeOptions {
  /** Serve only this one of the service's queues. Default: all of them. */
  queue?: string;
  /** How the embedded host and the test kit activate it. Pass it on to `broker.activate` to deploy the same. */
  activation?: Omit<ActivationInput, 'target'>;
  /** How to reach the broker in `pull` mode. Default: over HTTP, at `PARLEY_URL`. */
  connect?: () => WorkerConnection;
  /** Receives each failure, with the message that caused it, if any. Default: `console.error`. */
  onError?(error: unknown, message?: Omit<Message, 'body'>): void;
}

/** The part of Lambda's context that is used, and what the embedded host adds to it. */
export interface InvocationContext {
  getRemainingTimeInMillis?(): number;
  parley?: WorkerConnection & { signal?: AbortSignal };
}

export interface Served {
  /** The Lambda handler. For a pushed batch it returns the commit request. */
  (event: PushEvent | PullEvent, context?: InvocationContext): Promise<string | object | undefined>;
  readonly services: readonly ServiceDefinition[];
  /** The queues that it reads. */
  readonly queues: readonly string[];
  /** The first of them. */
  readonly queue: string;
  readonly activation: ServeOptions['activation'];
  /** Reads until it is stopped. */
  work(connection: WorkerConnection, options?: WorkOptions): Worker;
  /** Reads until nothing is waiting. */
  drain(connection: WorkerConnection, options?: WorkOptions): Promise<void>;
  /** What the Lambda handler does with a `PullEvent`, over a connection that you give. */
  pull(connection: WorkerConnection, event: PullEvent, signal?: AbortSignal): Promise<void>;
  /** Runs the handlers over a batch and returns the commit request, without sending it. */
  decide(batch: Batch): Promise<BatchResult>;
}

// A registered symbol, since an application and its host may each load a copy of the library.
const SERVED_METADATA: unique symbol = Symbol.for('parley.served');
type BrandedServed = Served & { [SERVED_METADATA]: { bindings: readonly ServiceBinding[]; options: ServeOptions } };

const DEFAULT_BATCH_SIZE = 100;

/**
 * Binds handlers to a service. A handler that returns commits all its effects; one that throws commits none, and is
 * retried.
 */
export function serve<S extends ServiceDefinition, Schema extends StandardSchemaV1 | undefined = undefined>(
  service: S,
  handlers: { state?: Schema } & NoInfer<Handlers<S, InferState<Schema>>>,
  options: ServeOptions = {},
): Served {
  const binding = createServiceBinding(service, handlers);
  return createServed(
    [binding],
    service.queues.map(({ name }) => name),
    options,
  );
}

/** One reader for several services that share a queue, and with it their groups and state. It keeps their options. */
export function serveTogether(members: readonly Served[], options: ServeOptions = {}): Served {
  if (members.length === 0 || !members.every(isServed)) {
    throw new TypeError('serveTogether takes a list of values made by serve().');
  }
  const memberMetadata = members.map((member) => (member as BrandedServed)[SERVED_METADATA]);
  const bindings = memberMetadata.flatMap((member) => member.bindings);
  const names = bindings.map(({ service }) => service.name);
  const duplicateName = names.find((name, index) => names.indexOf(name) !== index);
  if (duplicateName) throw new TypeError(`serveTogether was given ${duplicateName} twice.`);
  const inherited: ServeOptions = Object.assign({}, ...memberMetadata.map((member) => member.options), {
    queue: undefined,
  });
  return createServed(
    bindings,
    members.flatMap(({ queues }) => queues),
    { ...inherited, ...options },
  );
}

export function isServed(value: unknown): value is Served {
  return typeof value === 'function' && SERVED_METADATA in value;
}

function createServed(bindings: readonly ServiceBinding[], allQueues: string[], options: ServeOptions): BrandedServed {
  const services = bindings.map(({ service }) => service);
  const queues = selectQueues([...new Set(allQueues)], options.queue);
  const onError = guardCallback('onError', options.onError ?? logError);
  const config: WorkerConfig = {
    queues,
    max: options.activation?.max ?? DEFAULT_BATCH_SIZE,
    processBatch: (batch, callOptions) => processBatch(bindings, batch, { ...callOptions, onError }),
    onError,
  };
  let ownConnection: WorkerConnection | undefined;

  async function handler(
    event: PushEvent | PullEvent,
    context?: InvocationContext,
  ): Promise<string | object | undefined> {
    if (isPullEvent(event)) {
      if (!context?.parley) ownConnection ??= (options.connect ?? connect)();
      try {
        await runPullInvocation(
          (context?.parley ?? ownConnection) as WorkerConnection,
          config,
          event,
          context?.parley?.signal,
        );
        return undefined;
      } catch (error) {
        if (isThrottled(error)) return PULL_THROTTLED_RESPONSE;
        throw error;
      }
    }
    if (event?.rawOmitted) return SEND_RAW_RESPONSE;
    const getFunctionMs = (): number => context?.getRemainingTimeInMillis?.() ?? Number.POSITIVE_INFINITY;
    const isNearDeadline = createDeadlineCheck(getFunctionMs);
    const reserveMs = getReserveMs(getFunctionMs());
    const getRemainingMs = (): number => getFunctionMs() - reserveMs;
    const shouldStop = (handledCount: number): boolean =>
      context?.parley?.signal?.aborted || (handledCount > 0 && isNearDeadline());
    const { decision } = await processBatch(bindings, parsePushEvent(event), {
      shouldStop,
      onError,
      getRemainingMs,
      canWrite: false,
    });
    return serializeDecision(decision);
  }

  return Object.assign(handler, {
    [SERVED_METADATA]: { bindings, options },
    services,
    queues,
    queue: queues[0] as string,
    activation: options.activation,
    work: (connection: WorkerConnection, callOptions: WorkOptions = {}) =>
      startWorker(connection, config, callOptions, 'stopped'),
    drain: async (connection: WorkerConnection, callOptions: WorkOptions = {}) =>
      startWorker(connection, config, callOptions, 'empty').done,
    pull: (connection: WorkerConnection, event: PullEvent, signal?: AbortSignal) =>
      runPullInvocation(connection, config, event, signal),
    decide: (batch: Batch) => processBatch(bindings, batch, { onError }),
  });
}

function selectQueues(allQueues: string[], selectedQueue: string | undefined): string[] {
  if (selectedQueue === undefined) return allQueues;
  if (allQueues.includes(selectedQueue)) return [selectedQueue];
  throw new TypeError(
    `${quoteText(selectedQueue)} is not a queue of this service, which reads ${allQueues.map(quoteText).join(', ')}.`,
  );
}

function logError(error: unknown, message?: Omit<Message, 'body'>): void {
  const description = message && `${message.service} failed on ${quoteText(message.type)} in ${message.conversation}`;
  console.error('%s', `${description ?? 'A reader continues after an error'}:`, error);
}
