import { isDeepStrictEqual } from 'node:util';
import type { StandardJSONSchemaV1 } from '@standard-schema/spec';
import type { BodyShape, CatalogDocument, QueueEntry, ServiceEntry, TypeEntry } from '../protocol/catalog-document.ts';
import {
  type ContractDefinition,
  createCatalogError,
  getBodyFormat,
  isContract,
  isService,
  isStandardSchema,
  type ServiceDefinition,
  type ShapeSpec,
} from './definitions.ts';

/**
 * Builds the catalog document for these services, with their queues and every contract that they accept or initiate.
 */
export function catalogOf(definitions: readonly (ServiceDefinition | ContractDefinition)[]): CatalogDocument {
  const invalidIndex = definitions.findIndex((value) => !isService(value) && !isContract(value));
  if (invalidIndex !== -1)
    throw createCatalogError(`[${invalidIndex}]`, 'is not a value made by service() or contract()');

  const messageTypes = new Map<string, BodyShape>();
  const contracts = new Map<string, Record<string, TypeEntry>>();
  const queues = new Map<string, Map<string, unknown>>();
  const services = new Map<string, ServiceEntry>();

  const referencedContracts = definitions.flatMap((definition) =>
    isService(definition) ? [...definition.accepts, ...definition.initiates] : [definition],
  );
  for (const contract of new Set(referencedContracts)) {
    if (contract.name === 'DEFAULT' && isDeepStrictEqual(Object.keys(contract.types), ['DEFAULT'])) continue;
    addDefinition(contracts, 'contracts', contract.name, toTypeEntries(contract, messageTypes));
  }
  for (const service of definitions.filter(isService)) {
    const accepted = service.acceptances.map((acceptance) =>
      acceptance.from || acceptance.queue ? acceptance : acceptance.name,
    );
    addDefinition(services, 'services', service.name, {
      ...(service.queue !== service.name && { queue: service.queue }),
      ...(accepted.length > 0 && { contracts: accepted }),
    });
    for (const { name, ...options } of service.queues) {
      const merged = queues.getOrInsertComputed(name, () => new Map());
      for (const [option, value] of Object.entries(options)) {
        if (value !== undefined) addDefinition(merged, `queues.${name}`, option, value);
      }
    }
  }
  return {
    ...(messageTypes.size > 0 && { messageTypes: Object.fromEntries(messageTypes) }),
    contracts: Object.fromEntries(contracts),
    queues: Object.fromEntries([...queues].map(([name, options]) => [name, Object.fromEntries(options) as QueueEntry])),
    services: Object.fromEntries(services),
  };
}

function toTypeEntries(contract: ContractDefinition, messageTypes: Map<string, BodyShape>): Record<string, TypeEntry> {
  const entries = Object.entries(contract.types).map(([name, spec]) => {
    // Unknown options are copied too, so that `applyDocument` rejects a misspelled one.
    const { body: _body, format: _format, xsd: _xsd, fragment: _fragment, shared, replies, ...otherOptions } = spec;
    const shape = toBodyShape(spec, `contracts.${contract.name}.${name}`);
    if (shared) addDefinition(messageTypes, 'messageTypes', name, shape);
    return [name, { ...otherOptions, ...(!shared && shape), ...(replies && { replies: [...replies] }) }];
  });
  return Object.fromEntries(entries);
}

function toBodyShape(spec: ShapeSpec, path: string): BodyShape {
  if ('schema' in spec)
    throw createCatalogError(`${path}.schema`, 'in TypeScript, give a schema as `body` or an XSD as `xsd`');
  if (spec.body !== undefined && spec.xsd !== undefined)
    throw createCatalogError(path, 'give `body` or `xsd`, not both');
  const schema = isStandardSchema(spec.body) ? toJsonSchema(spec.body, `${path}.body`) : (spec.body ?? spec.xsd);
  return {
    format: getBodyFormat(spec),
    ...(schema !== undefined && { schema }),
    ...(spec.fragment !== undefined && { fragment: spec.fragment }),
  };
}

function toJsonSchema(body: { '~standard': Partial<StandardJSONSchemaV1.Props> }, path: string): unknown {
  const { jsonSchema, vendor } = body['~standard'];
  if (!jsonSchema)
    throw createCatalogError(path, `this ${vendor} schema does not convert to JSON Schema, which the broker enforces`);
  try {
    // The JSON round trip removes non-JSON properties that a schema library attaches to its result.
    return JSON.parse(JSON.stringify(jsonSchema.input({ target: 'draft-2020-12' })));
  } catch (error) {
    throw createCatalogError(path, `it does not convert to JSON Schema: ${(error as Error).message}`);
  }
}

function addDefinition<Value>(section: Map<string, Value>, path: string, name: string, value: Value): void {
  if (section.has(name) && !isDeepStrictEqual(section.get(name), value)) {
    throw createCatalogError(`${path}.${name}`, 'is defined twice, in different ways');
  }
  section.set(name, value);
}
