import { ScriptError } from '../findings.ts';
import { Cursor, type ObjectName } from '../sql/cursor.ts';
import type { ObjectKind } from '../sql/statements.ts';
import { tokenize } from '../sql/tokens.ts';
import { evaluateEntireCursor, evaluateExpression, isKnownValue, type Variables } from '../sql/values.ts';
import { type DatabaseScope, type Databases, resolveScope } from './databases.ts';

/** Three-valued logic: `undefined` means that only the real server could evaluate the condition. */
export type TruthValue = boolean | undefined;

export interface ServerState {
  databases: Databases;
  scope: DatabaseScope;
  variables: Variables;
}

const KIND_BY_CATALOG_VIEW = new Map<string, ObjectKind>([
  ['service_message_types', 'message type'],
  ['xml_schema_collections', 'schema collection'],
  ['service_contracts', 'contract'],
  ['service_queues', 'queue'],
  ['services', 'service'],
  ['routes', 'route'],
  ['conversation_priorities', 'priority'],
]);

/** Evaluates an `IF` condition that tests whether a broker object exists, or that compares two known values. */
export function evaluateCondition(condition: Cursor, state: ServerState): TruthValue {
  try {
    return evaluateOr(condition, state);
  } catch (error) {
    if (error instanceof ScriptError) return undefined;
    throw error;
  }
}

export function negate(value: TruthValue): TruthValue {
  return value === undefined ? undefined : !value;
}

function evaluateOr(cursor: Cursor, state: ServerState): TruthValue {
  const evaluateAnd = (values: TruthValue[]): TruthValue =>
    values.includes(false) ? false : values.every(Boolean) || undefined;
  const terms = cursor
    .split('OR')
    .map((term) => evaluateAnd(term.split('AND').map((factor) => evaluatePredicate(factor, state))));
  return negate(evaluateAnd(terms.map(negate)));
}

function evaluatePredicate(cursor: Cursor, state: ServerState): TruthValue {
  if (cursor.consume('NOT')) return negate(evaluatePredicate(cursor, state));
  if (cursor.consume('EXISTS')) return evaluateExists(cursor.readParenthesized(), state);
  if (cursor.matches('OBJECT_ID', '(')) {
    const exists = evaluateObjectId(cursor, state);
    if (cursor.consume('IS', 'NULL')) return negate(exists);
    return cursor.consume('IS', 'NOT', 'NULL') ? exists : undefined;
  }
  if (cursor.matches('(')) {
    const startIndex = cursor.index;
    const inside = cursor.readParenthesized();
    if (cursor.isDone) return evaluateOr(inside, state);
    cursor.index = startIndex;
  }
  const left = evaluateExpression(cursor, state.variables);
  const isInequality = cursor.consume('<', '>') || cursor.consume('!', '=');
  if (!isInequality) cursor.expect('=');
  const right = evaluateEntireCursor(cursor, state.variables);
  if (right === undefined || !isKnownValue(left) || !isKnownValue(right)) return undefined;
  return (left.trimEnd().toLowerCase() === right.trimEnd().toLowerCase()) !== isInequality;
}

/** Evaluates only queries of the form `SELECT … FROM sys.services WHERE name = '…'`. */
function evaluateExists(query: Cursor, state: ServerState): TruthValue {
  query.readUntil(() => query.matches('FROM'));
  query.expect('FROM');
  const view = query.readObjectName();
  const kind = view.schema?.toLowerCase() === 'sys' ? KIND_BY_CATALOG_VIEW.get(view.name.toLowerCase()) : undefined;
  const fromClause = query.readUntil(() => query.matches('WHERE'));
  if (!kind || fromClause.tokens.some(({ key }) => key === ',' || key === 'JOIN')) return undefined;
  query.expect('WHERE');
  const filter = query.matches('(') ? query.readParenthesized() : query;
  if (filter.readObjectName().name.toLowerCase() !== 'name') return undefined;
  filter.expect('=');
  const name = evaluateEntireCursor(filter, state.variables);
  if (name === undefined || !isKnownValue(name) || !query.isDone) return undefined;
  return state.databases.has(kind, name, resolveScope(view, state.scope));
}

/**
 * Tables and procedures are not tracked, so a name that is not found gives `false` only if the call asks for a queue.
 */
function evaluateObjectId(cursor: Cursor, { databases, scope, variables }: ServerState): TruthValue {
  cursor.expect('OBJECT_ID');
  const [name, type] = cursor
    .readParenthesized()
    .split(',')
    .map((argument) => evaluateEntireCursor(argument, variables));
  if (name === undefined || !isKnownValue(name)) return undefined;
  const target: ObjectName = new Cursor(cursor.file, [...tokenize(name, cursor.location)]).readObjectName();
  const exists = databases.find('queue', target, scope) !== undefined;
  if (type === undefined) return exists || undefined;
  return type.toUpperCase() === 'SQ' ? exists : undefined;
}
