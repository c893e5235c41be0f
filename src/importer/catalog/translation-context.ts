import { quoteText } from '../../protocol/errors.ts';
import { type Findings, formatLocation, type SourceLocation } from '../findings.ts';
import { type BrokerObject, type Databases, describeObject } from '../server/databases.ts';
import { explainMissingObject, getInheritedUse, qualifyName } from '../server/missing.ts';
import type { ObjectName } from '../sql/cursor.ts';
import type { ObjectKind } from '../sql/statements.ts';
import { BUILT_IN_NAME, type NameCandidate, resolveNameConflicts, toLabelName, toSafeName } from './names.ts';

export interface Rename {
  kind: ObjectKind;
  from: string;
  /** Its server, database and schema, if other objects have the same name. */
  qualifier?: string;
  to: string;
}

/** The name of a queue or a service, with the database and schema that contain it. */
export type ScopedName = Pick<BrokerObject, 'scope' | 'schema' | 'name'>;

/**
 * The state shared by the translation steps: the objects, the assigned names, and each definition's source location.
 */
export class TranslationContext {
  readonly databases: Databases;
  readonly findings: Findings;
  readonly renames: Rename[] = [];
  /** By path in the catalog, such as `contracts.Restock`. */
  readonly locationsByPath = new Map<string, SourceLocation>();

  constructor(databases: Databases, findings: Findings) {
    this.databases = databases;
    this.findings = findings;
  }

  /** Assigns catalog names to message types or contracts, whose names are global across databases. */
  assignLabelNames(kind: ObjectKind, originals: Iterable<string>): (original: string) => string {
    const names = resolveNameConflicts(
      [...new Set(originals)].map((original) => createNameCandidate(original, original, toLabelName(original))),
    );
    for (const [from, to] of names) if (from !== to) this.renames.push({ kind, from, to });
    return (original) => names.get(original) ?? original;
  }

  /** Assigns catalog names to queues or services. Equal names are qualified by server, database and schema. */
  assignScopedNames(kind: ObjectKind, scopedNames: ScopedName[]): (scopedName: ScopedName) => string {
    const distinct = new Map(scopedNames.map((scopedName) => [getIdentityKey(kind, scopedName), scopedName]));
    const byName = Map.groupBy(distinct.values(), ({ name }) => name);

    const getQualifier = ({ scope, schema, name }: ScopedName): string =>
      byName.get(name)?.length === 1
        ? ''
        : [scope.server, scope.database, schema === 'dbo' ? '' : schema].filter(Boolean).join('.');
    const names = resolveNameConflicts(
      [...distinct].map(([identity, scopedName]) =>
        createNameCandidate(
          identity,
          scopedName.name,
          toSafeName(getQualifier(scopedName) ? `${getQualifier(scopedName)}.${scopedName.name}` : scopedName.name),
        ),
      ),
    );
    for (const [identity, scopedName] of distinct) {
      const to = names.get(identity) ?? scopedName.name;
      if (to !== scopedName.name)
        this.renames.push({ kind, from: scopedName.name, qualifier: getQualifier(scopedName), to });
    }
    return (scopedName) => names.get(getIdentityKey(kind, scopedName)) ?? scopedName.name;
  }

  /**
   * Returns `name` in the letter case of its definition. Case is significant only if it distinguishes two definitions.
   */
  resolveNameCase(kind: 'message type' | 'contract', name: string, location: SourceLocation): string {
    const matches = this.#listCaseInsensitiveMatches(kind, name);
    if (matches.length === 0 || matches.includes(name)) return name;
    if (matches.length > 1)
      this.findings.addError(location, `${quoteText(name)} could be ${matches.map(quoteText).join(' or ')}.`);
    return matches[0] ?? name;
  }

  /**
   * The queue or schema collection that `owner` refers to. A file with no `USE` of its own may have been written for
   * another database than the one that it inherited, so such a file's objects also match across databases.
   */
  resolveReference(kind: ObjectKind, target: ObjectName, owner: BrokerObject): BrokerObject | undefined {
    const exact = this.databases.find(kind, target, owner.scope);
    if (exact || target.database !== undefined) return exact;
    const [match, ...otherMatches] = this.databases
      .findByName(kind, target.name)
      .filter(({ scope }) => scope.server === owner.scope.server)
      .filter(({ schema }) => schema.toLowerCase() === (target.schema ?? 'dbo').toLowerCase());
    if (!match || otherMatches.length > 0) return undefined;
    for (const object of [match, owner]) {
      const use = getInheritedUse(object);
      if (!use) continue;
      this.findings.addNote(
        owner.location,
        `The ${describeObject(owner)} was given the ${kind} ${qualifyName(match)} of another database, since the USE at ` +
          `${formatLocation(use)} still applied in ${object.location.file}. If that is wrong, start that file with its own USE.`,
      );
      return match;
    }
    return undefined;
  }

  /** Reports a reference to an object that does not exist, and the `consequence` for the catalog. */
  reportMissing(kind: ObjectKind, name: string, location: SourceLocation, consequence: string): void {
    const advice = explainMissingObject(this.databases, kind, name);
    this.findings.addNote(
      location,
      `The ${describeObject({ kind, name })} was not found, so ${consequence}. ${advice}`,
    );
  }

  #listCaseInsensitiveMatches(kind: ObjectKind, name: string): string[] {
    const builtIn = name.toUpperCase() === BUILT_IN_NAME ? [BUILT_IN_NAME] : [];
    return [...new Set([...builtIn, ...this.databases.findByName(kind, name).map((object) => object.name)])];
  }
}

function createNameCandidate(identity: string, original: string, name: string): NameCandidate {
  return { identity, name, isUnchanged: name === original };
}

function getIdentityKey(kind: ObjectKind, { scope, schema, name }: ScopedName): string {
  const scopeKey = [scope.server, scope.database, schema].join('\0').toLowerCase();
  return `${scopeKey}\0${kind === 'queue' ? name.toLowerCase() : name}`;
}
