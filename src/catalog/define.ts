import type {
  AcceptanceSpec,
  AcceptedContract,
  ContractDefinition,
  QueueSpec,
  ServiceDefinition,
  ServiceOptions,
  ShapeSpec,
  TypeSpec,
  TypeSpecs,
} from './definitions.ts';
import { createCatalogError, isContract } from './definitions.ts';

export { catalogOf } from './build.ts';
export * from './definitions.ts';

/** Defines which message types each side may send. The returned value types both the initiator and the target. */
export function contract<const Name extends string, const Types extends TypeSpecs>(
  name: Name,
  types: Types & { readonly [T in keyof Types]: TypeSpec<NoInfer<keyof Types>> },
): ContractDefinition<Name, Types> {
  return { kind: 'parley.contract', name, types };
}

/** Defines a message type that several contracts share under one name: `Ack: { ...ack, sentBy: 'target' }`. */
export function messageType<const Spec extends ShapeSpec>(spec: Spec): Spec & { readonly shared: true } {
  return { ...spec, shared: true };
}

/** The built-in contract: either side may send any JSON. */
export const DEFAULT = contract('DEFAULT', { DEFAULT: { sentBy: 'any', format: 'json' } });

/** Defines a service: the contracts that it accepts as a target, and those that it initiates. */
export function service<
  const Name extends string,
  const Accepts extends AcceptanceSpec = never,
  const Initiates extends ContractDefinition = never,
>(
  name: Name,
  options: ServiceOptions<Accepts, Initiates> = {},
): ServiceDefinition<Name, AcceptedContract<Accepts>, Initiates> {
  const { accepts = [], initiates = [], queue = name, ...queueOptions } = options;
  const acceptances = accepts.map((acceptance: AcceptanceSpec) =>
    isContract(acceptance) ? { contract: acceptance } : acceptance,
  );
  for (const [option, contracts] of Object.entries({
    accepts: acceptances.map((acceptance) => acceptance?.contract),
    initiates,
  })) {
    // A circular import leaves `undefined` here.
    const invalidIndex = contracts.findIndex((value) => !isContract(value));
    if (invalidIndex !== -1)
      throw createCatalogError(`services.${name}.${option}[${invalidIndex}]`, 'is not a value made by contract()');
  }
  const normalizeQueueSpec = (spec: QueueSpec) => (typeof spec === 'string' ? { name: spec } : spec);
  const contractQueues = acceptances.flatMap((acceptance) =>
    acceptance.queue === undefined ? [] : [normalizeQueueSpec(acceptance.queue)],
  );
  return {
    kind: 'parley.service',
    name,
    queue,
    queues: [{ name: queue, ...queueOptions }, ...contractQueues],
    accepts: acceptances.map((acceptance) => acceptance.contract as AcceptedContract<Accepts>),
    initiates,
    acceptances: acceptances.map((acceptance) => ({
      name: acceptance.contract.name,
      ...(acceptance.from && {
        from: acceptance.from.map((initiator) => (typeof initiator === 'string' ? initiator : initiator.name)),
      }),
      ...(acceptance.queue !== undefined && { queue: normalizeQueueSpec(acceptance.queue).name }),
    })),
  };
}
