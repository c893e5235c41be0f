import { quoteText } from '../../protocol/errors.ts';
import type { SourceLocation } from '../findings.ts';
import type { ObjectName } from '../sql/cursor.ts';
import type { Setting, Settings } from '../sql/options.ts';
import { hasSchema, type ObjectKind, type Statement } from '../sql/statements.ts';

/** A database on a server. Each name is empty until a script specifies it. */
export interface DatabaseScope {
  server: string;
  database: string;
  /** The `USE` statement that selected `database`. */
  selectedAt?: SourceLocation;
}

export interface BrokerObject {
  kind: ObjectKind;
  scope: DatabaseScope;
  schema: string;
  name: string;
  location: SourceLocation;
  options: Map<string, Setting>;
  members: Map<string, Setting>;
}

/** Why an object that a script names in a `CREATE` does not exist, and the statement responsible. */
export interface Absence {
  cause: 'dropped' | 'skipped';
  location: SourceLocation;
}

/** By kind and name, then by schema. */
type Database = Map<string, Map<string, BrokerObject>>;

const UNNAMED_SCOPE_KEY = toScopeKey({ server: '', database: '' });

/** The broker objects that the scripts have created so far, on servers that started empty. */
export class Databases {
  readonly #databases = new Map<string, Database>();
  readonly #absences = new Map<string, Absence>();
  /** The index of `findByName`. Cleared whenever an object is created or dropped. */
  readonly #byFoldedName = new Map<ObjectKind, Map<string, BrokerObject[]>>();

  /** Creates the object unless it exists. Returns the existing object if `statement` defines it differently. */
  create(statement: Statement, currentScope: DatabaseScope): BrokerObject | undefined {
    const { kind, target, location } = statement;
    const { name, schema = 'dbo' } = target;
    const scope = resolveScope(target, currentScope);
    const object: BrokerObject = { kind, scope, schema, name, location, options: new Map(), members: new Map() };
    applySettings(object, statement);

    const bySchema = this.#getObjectsBySchema(kind, name, scope) ?? new Map<string, BrokerObject>();
    const existing = bySchema.get(schema.toLowerCase());
    if (existing) return serializeDefinition(existing) === serializeDefinition(object) ? undefined : existing;
    const database = this.#databases.getOrInsertComputed(toScopeKey(scope), () => new Map());
    database.set(toNameKey(kind, name), bySchema.set(schema.toLowerCase(), object));
    this.#byFoldedName.clear();
    return undefined;
  }

  /** Applies an `ALTER` or a `DROP`. False if its object does not exist. */
  modify(statement: Statement, currentScope: DatabaseScope): boolean {
    const { verb, kind, target, location } = statement;
    const object = this.find(kind, target, currentScope);
    if (object && verb === 'ALTER') applySettings(object, statement);
    if (object && verb === 'DROP') this.#drop(object, location);
    return object !== undefined;
  }

  /** Returns false if the database never held a broker object. */
  dropDatabase(scope: DatabaseScope, location: SourceLocation): boolean {
    for (const bySchema of this.#databases.get(toScopeKey(scope))?.values() ?? []) {
      for (const object of bySchema.values()) this.#drop(object, location);
    }
    return this.#databases.delete(toScopeKey(scope));
  }

  recordAbsence(kind: ObjectKind, name: string, absence: Absence): void {
    this.#absences.set(toNameKey(kind, name), absence);
  }

  getAbsence(kind: ObjectKind, name: string): Absence | undefined {
    return this.#absences.get(toNameKey(kind, name));
  }

  /** In every database and schema, ignoring letter case. */
  findByName(kind: ObjectKind, name: string): BrokerObject[] {
    const index = this.#byFoldedName.getOrInsertComputed(kind, () =>
      Map.groupBy(this.listObjects(kind), (object) => object.name.toLowerCase()),
    );
    return index.get(name.toLowerCase()) ?? [];
  }

  /**
   * An object created before any `USE` could be in any database, so the unnamed scope matches every other, and vice
   * versa.
   */
  find(kind: ObjectKind, target: ObjectName, currentScope: DatabaseScope): BrokerObject | undefined {
    const scopeKey = toScopeKey(resolveScope(target, currentScope));
    const fallbackKeys = scopeKey === UNNAMED_SCOPE_KEY ? this.#databases.keys() : [UNNAMED_SCOPE_KEY];
    for (const key of [scopeKey, ...fallbackKeys]) {
      const bySchema = this.#databases.get(key)?.get(toNameKey(kind, target.name));
      const object = bySchema?.get((target.schema ?? 'dbo').toLowerCase());
      if (object) return object;
    }
    return undefined;
  }

  /** In any schema, as a query on a catalog view's `name` column would find it. */
  has(kind: ObjectKind, name: string, scope: DatabaseScope): boolean {
    return Boolean(this.#getObjectsBySchema(kind, name, scope)?.size) || this.find(kind, { name }, scope) !== undefined;
  }

  listObjects(kind: ObjectKind): BrokerObject[] {
    const schemaMaps = [...this.#databases.values()].flatMap((database) => [...database.values()]);
    return schemaMaps.flatMap((bySchema) => [...bySchema.values()]).filter((object) => object.kind === kind);
  }

  #getObjectsBySchema(kind: ObjectKind, name: string, scope: DatabaseScope): Map<string, BrokerObject> | undefined {
    return this.#databases.get(toScopeKey(scope))?.get(toNameKey(kind, name));
  }

  #drop({ kind, name, scope, schema }: BrokerObject, location: SourceLocation): void {
    this.#getObjectsBySchema(kind, name, scope)?.delete(schema.toLowerCase());
    this.#byFoldedName.clear();
    this.recordAbsence(kind, name, { cause: 'dropped', location });
  }
}

export function describeObject({ kind, name }: { kind: ObjectKind; name: string }): string {
  return `${kind} ${quoteText(name)}`;
}

/** Returns equal strings for two objects with the same options and members. */
export function serializeDefinition({ options, members }: BrokerObject): string {
  const entries = [...options, ...members].map(([key, { value, object }]) => [key, value, object?.name]);
  return JSON.stringify(entries.sort());
}

export function resolveScope({ database }: Pick<ObjectName, 'database'>, currentScope: DatabaseScope): DatabaseScope {
  return database === undefined ? currentScope : { server: currentScope.server, database };
}

function applySettings(object: BrokerObject, statement: Statement): void {
  mergeSettings(object.options, statement.options);
  mergeSettings(object.members, statement.members);
}

function mergeSettings(destination: Map<string, Setting>, settings: Settings): void {
  for (const [key, setting] of settings) {
    if (setting) destination.set(key, setting);
    else destination.delete(key);
  }
}

function toScopeKey({ server, database }: DatabaseScope): string {
  return `${server}\0${database}`.toLowerCase();
}

/**
 * Names that are sent between servers compare as bytes. Others follow the collation, assumed to be case-insensitive.
 */
function toNameKey(kind: ObjectKind, name: string): string {
  const ignoresCase = hasSchema(kind) || kind === 'route' || kind === 'priority';
  return `${kind}\0${ignoresCase ? name.toLowerCase() : name}`;
}
