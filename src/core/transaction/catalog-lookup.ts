import type { Catalog, Contract, Queue, Service } from '../../catalog/catalog.ts';
import { formatSuggestion, ParleyError, type ProblemCode, quoteText } from '../../protocol/errors.ts';
import { findTransmissionQueue } from '../routing/names.ts';

interface Definition {
  name: string;
  retiredIn?: number;
}

export const listActiveNames = (definitions: Iterable<Definition>): string[] =>
  Array.from(definitions).flatMap(({ name, retiredIn }) => (retiredIn === undefined ? [name] : []));

function getDefinition<T extends Definition>(
  definitions: ReadonlyMap<string, T>,
  name: string,
  label: string,
  code: ProblemCode,
  otherCandidates: Iterable<Definition> = [],
): T {
  const definition = definitions.get(name);
  if (definition) return definition;
  const advice =
    formatSuggestion(name, listActiveNames([...definitions.values(), ...otherCandidates])) || ' Add it to the catalog.';
  throw new ParleyError(code, `There is no ${label} ${quoteText(name)}.${advice}`);
}

/** `getService`, `getContract` and `getQueue` also return retired definitions, which open conversations still use. */
export const getService = (catalog: Catalog, name: string): Service =>
  getDefinition(catalog.services, name, 'service', 'unknown_service');
export const getContract = (catalog: Catalog, name: string): Contract =>
  getDefinition(catalog.contracts, name, 'contract', 'unknown_contract');
export const getQueue = (catalog: Catalog, name: string): Queue =>
  findTransmissionQueue(catalog, name) ?? getDefinition(catalog.queues, name, 'queue', 'unknown_queue');

/** The local service that a begin is addressed to. A mistyped name may have meant a routed one. */
export const getTargetService = (catalog: Catalog, name: string): Service =>
  getDefinition(catalog.services, name, 'service', 'unknown_service', catalog.routes.values());

/** Throws `code` if `definition` is retired, so that no new conversation uses it. */
export function requireNotRetired<T extends Definition>(definition: T, code: ProblemCode): T {
  if (definition.retiredIn === undefined) return definition;
  throw new ParleyError(code, `${quoteText(definition.name)} is retired, so no new conversation can use it.`);
}

export function isOnQueue(service: Service, queue: string): boolean {
  return service.queue === queue || Array.from(service.accepts.values()).some((accepted) => accepted.queue === queue);
}

const servicesByQueue = new WeakMap<Catalog, Map<string, string[]>>();

function indexServicesByQueue(catalog: Catalog): Map<string, string[]> {
  const index = new Map<string, string[]>();
  for (const { name, queues } of catalog.services.values()) {
    for (const queue of queues) index.getOrInsert(queue, []).push(name);
  }
  return index;
}

/** Every service that may have a conversation on the queue. */
export function listQueueServices(catalog: Catalog, queue: string): string[] {
  return servicesByQueue.getOrInsertComputed(catalog, indexServicesByQueue).get(queue) ?? [];
}
