import { formatLocation, type SourceLocation } from '../findings.ts';
import { hasSchema, type ObjectKind } from '../sql/statements.ts';
import type { BrokerObject, Databases } from './databases.ts';

const SYSTEM_URL = /^https?:\/\/schemas\.microsoft\.com\/SQL\//i;
const SYSTEM_NAME_PATTERNS: Partial<Record<ObjectKind, RegExp>> = {
  queue: /^(?:ServiceBroker|(?:Query|Event)NotificationErrors)Queue$/i,
  route: /^AutoCreatedLocal$/i,
  'schema collection': /^sys$/i,
};

/** Whether SQL Server itself creates the object in every database. */
export function isSystemObject(kind: ObjectKind, name: string): boolean {
  return (SYSTEM_NAME_PATTERNS[kind] ?? SYSTEM_URL).test(name);
}

/** Explains why a statement did not find the object `name`, and how to fix that. Call it after every script has run. */
export function explainMissingObject(databases: Databases, kind: ObjectKind, name: string): string {
  if (isSystemObject(kind, name)) return "It is SQL Server's own, and Parley has no equivalent.";
  const [similar] = databases.findByName(kind, name);
  if (similar) {
    return `${formatLocation(similar.location)} creates it as ${qualifyName(similar)}. If that is the same object, make the two agree.`;
  }
  const absence = databases.getAbsence(kind, name);
  if (!absence) return 'Add the file that creates it.';
  return `${formatLocation(absence.location)} ${absence.cause === 'dropped' ? 'drops it' : 'would create it, but does not run'}.`;
}

/** The `USE` that selected the object's database, if it is in an earlier file than the object. */
export function getInheritedUse({ scope, location }: BrokerObject): SourceLocation | undefined {
  return scope.selectedAt?.file === location.file ? undefined : scope.selectedAt;
}

export function qualifyName({ kind, scope, schema, name }: BrokerObject): string {
  return [scope.server, scope.database, hasSchema(kind) ? schema : '', name].filter(Boolean).join('.');
}
