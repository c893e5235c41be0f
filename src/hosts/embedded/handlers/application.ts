import { type ContractDefinition, catalogOf, type ServiceDefinition } from '../../../catalog/define.ts';
import { retireRoutedServices } from '../../../catalog/routed.ts';
import { isServed, type Served } from '../../../client/serve.ts';
import { type Activation, type ActivationInput, activationSchema } from '../../../protocol/activation.ts';
import type { CatalogDocument } from '../../../protocol/catalog-document.ts';
import { ParleyError, quoteText } from '../../../protocol/errors.ts';
import { parseInput } from '../../../protocol/validate.ts';
import type { HostedFunction } from './invoke-function.ts';

/** A handler, with how it is activated. */
export interface Activated extends Omit<ActivationInput, 'target'> {
  /** A `serve(...)` value, or a plain function that takes a batch and returns a commit request. */
  handler: Served | HostedFunction;
  /** Default: every queue of a `serve(...)` value. */
  queue?: string;
}

export type Hosted = Served | Activated;

/** What a host runs. */
export interface Application {
  /** The services of `handlers` need not be listed. */
  services?: readonly (ServiceDefinition | ContractDefinition)[];
  handlers?: readonly Hosted[];
  /** Its definitions override those of `services` with the same name. */
  catalog?: CatalogDocument;
}

export const getHostedTargetName = (queue: string): string => `hosted:${queue}`;

const toActivated = (hosted: Hosted): Activated => (typeof hosted === 'function' ? { handler: hosted } : hosted);

export interface QueueAssignment {
  queue: string;
  handler: HostedFunction;
  activation: Activation;
}

/** Assigns one handler to each queue. If a handler is listed more than once, its most specific options apply. */
export function assignHandlers(handlers: readonly Hosted[]): QueueAssignment[] {
  const byQueue = new Map<string, QueueAssignment & { specificity: number }>();
  for (const hosted of handlers) {
    const { handler, queue: explicitQueue, ...options } = toActivated(hosted);
    const served = isServed(handler) ? handler : undefined;
    const queues = explicitQueue === undefined ? served?.queues : [explicitQueue];
    if (typeof handler !== 'function' || !queues) {
      throw createHandlerError('A handler is a serve(...) value, or { handler: aFunction, queue: "name" }.');
    }
    const specificity = explicitQueue !== undefined ? 2 : hosted === handler ? 0 : 1;
    for (const queue of queues) {
      if (served && !served.queues.includes(queue))
        throw createHandlerError(`A handler for ${served.queue} cannot read ${quoteText(queue)}.`);
      const existing = byQueue.get(queue);
      if (existing && (existing.handler !== handler || existing.specificity === specificity)) {
        throw createHandlerError(
          `The queue ${quoteText(queue)} has two handlers. Keep one, or join them with serveTogether.`,
        );
      }
      if (existing && existing.specificity > specificity) continue;
      const activationInput = { ...served?.activation, ...options, target: getHostedTargetName(queue) };
      byQueue.set(queue, {
        queue,
        handler,
        activation: parseInput(activationSchema, activationInput, `activation of ${queue}`),
        specificity,
      });
    }
  }
  return [...byQueue.values()];
}

function createHandlerError(detail: string): ParleyError {
  return new ParleyError('invalid_request', detail);
}

/** One document for the whole application, so that its parts may refer to each other and are validated together. */
export function buildCatalogDocument({
  services = [],
  handlers = [],
  catalog,
}: Application): CatalogDocument | undefined {
  const served = handlers.flatMap((hosted) => {
    const { handler } = toActivated(hosted);
    return isServed(handler) ? handler.services : [];
  });
  if (services.length + served.length === 0) return catalog;
  return mergeDocuments(
    retireRoutedServices(catalogOf([...services, ...served]), catalog?.routes),
    catalog,
    [],
  ) as CatalogDocument;
}

/**
 * Merges section by section, and queues option by option. A value that is not a mapping is kept, so that validation
 * reports it.
 */
function mergeDocuments(base: unknown, override: unknown, path: string[]): unknown {
  if (override === undefined || (override === null && path.length < 2)) return base;
  const isMergeable = path.length < 2 || (path.length === 2 && path[0] === 'queues');
  if (!isMergeable || !isMapping(base) || !isMapping(override)) return override;
  const merged = Object.entries(override).map(([key, value]) => [
    key,
    mergeDocuments(base[key], value, [...path, key]),
  ]);
  return { ...base, ...Object.fromEntries(merged) };
}

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
