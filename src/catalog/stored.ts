import type {
  BodyShape,
  CatalogDocument,
  PeerEntry,
  QueueEntry,
  ServiceEntry,
  TypeEntry,
} from '../protocol/catalog-document.ts';
import type { FormerReply } from './catalog.ts';

/** A definition as it was last applied, under its name. Nothing is ever removed. */
export interface Entry<Definition> {
  name: string;
  definition: Definition;
  /** The catalog version that retired it. */
  retiredIn?: number;
}

export type StoredType = Entry<TypeEntry> & { formerReplies?: FormerReply[] };
export type StoredQueue = Entry<Omit<QueueEntry, 'activation'>>;
/** `used` is every queue that the service, or every peer that the route, has ever named. */
export type WithHistory<Definition> = Entry<Definition> & { used: string[] };

/** A released storage format, written as plain JSON. Fields may be added, but existing ones must not change. */
export interface StoredCatalog {
  format: 1;
  version: number;
  /** Omitted while it is the default. */
  dueShards?: number;
  messageTypes: Entry<BodyShape>[];
  contracts: Entry<StoredType[]>[];
  queues: StoredQueue[];
  services: WithHistory<ServiceEntry>[];
  peers: Entry<PeerEntry>[];
  routes: WithHistory<string[]>[];
}

export const SECTIONS = ['messageTypes', 'contracts', 'queues', 'services', 'peers', 'routes'] as const;
export type Section = (typeof SECTIONS)[number];

/** The name of the built-in message type, and of the built-in contract that lets either side send it. */
export const DEFAULT_NAME = 'DEFAULT';
export const DEFAULT_SHARDS = 4;

export const EMPTY_CATALOG: StoredCatalog = {
  format: 1,
  version: 0,
  messageTypes: [],
  contracts: [],
  queues: [],
  services: [],
  peers: [],
  routes: [],
};

export function assertSupportedFormat({ format }: StoredCatalog): void {
  if (format !== 1)
    throw new Error(`The catalog is stored in format ${format}, which needs a later release of Parley.`);
}

export function isLive(entry: { retiredIn?: number } | undefined): boolean {
  return entry !== undefined && entry.retiredIn === undefined;
}

export function indexByName<Named extends { name: string }>(entries: readonly Named[]): Map<string, Named> {
  return new Map(entries.map((entry) => [entry.name, entry]));
}

/** Returns the shared type of the same name, which supplies the shape if `type` has neither `format` nor `schema`. */
export function findSharedType(
  type: StoredType,
  sharedTypes: ReadonlyMap<string, Entry<BodyShape>>,
): Entry<BodyShape> | undefined {
  const { format, schema } = type.definition;
  return format === undefined && schema === undefined ? sharedTypes.get(type.name) : undefined;
}

export function getBodyShape(type: StoredType, sharedTypes: ReadonlyMap<string, Entry<BodyShape>>): BodyShape {
  return (findSharedType(type, sharedTypes) ?? type).definition;
}

export function listAcceptances(
  service: ServiceEntry,
): Exclude<NonNullable<ServiceEntry['contracts']>[number], string>[] {
  return (service.contracts ?? []).map((acceptance) =>
    typeof acceptance === 'string' ? { name: acceptance } : acceptance,
  );
}

/** Returns the definitions that are not retired. Applying the result changes nothing. */
export function toDocument(stored: StoredCatalog = EMPTY_CATALOG): CatalogDocument {
  const toLiveRecord = <Definition>(entries: Entry<Definition>[]): Record<string, Definition> =>
    Object.fromEntries(entries.filter(isLive).map((entry) => [entry.name, entry.definition]));
  return structuredClone({
    ...(stored.dueShards && { dueShards: stored.dueShards }),
    messageTypes: toLiveRecord(stored.messageTypes),
    contracts: toLiveRecord(
      stored.contracts.map((contract) => ({ ...contract, definition: toLiveRecord(contract.definition) })),
    ),
    queues: toLiveRecord(stored.queues),
    services: toLiveRecord(stored.services),
    peers: toLiveRecord(stored.peers),
    routes: toLiveRecord(stored.routes),
  });
}
