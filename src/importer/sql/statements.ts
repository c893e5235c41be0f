import { distance } from 'fastest-levenshtein';
import { quoteText } from '../../protocol/errors.ts';
import { ScriptError, type SourceLocation } from '../findings.ts';
import type { Cursor, ObjectName } from './cursor.ts';
import { PRIORITY_OPTIONS, QUEUE_OPTIONS, ROUTE_OPTIONS, readOptions, type Settings } from './options.ts';
import { evaluateExpression, requireKnownValue, type Variables } from './values.ts';

export type ObjectKind = 'message type' | 'schema collection' | 'contract' | 'queue' | 'service' | 'route' | 'priority';

/** A `CREATE`, `ALTER` or `DROP` of a broker object. */
export interface Statement {
  verb: 'CREATE' | 'ALTER' | 'DROP';
  kind: ObjectKind;
  target: ObjectName;
  location: SourceLocation;
  options: Settings;
  /** A contract's types with their senders, a service's contracts, or a collection's schemas. */
  members: Settings;
}

interface Syntax {
  kind: ObjectKind;
  /** The keywords after the verb. */
  words: string[];
  /** Reads what follows the name in a `CREATE` or an `ALTER`. */
  read(cursor: Cursor, statement: Statement, variables: Variables): void;
}

const SYNTAX_BY_KEYWORD = new Map<string, Syntax>([
  ['MESSAGE', { kind: 'message type', words: ['MESSAGE', 'TYPE'], read: readMessageType }],
  ['XML', { kind: 'schema collection', words: ['XML', 'SCHEMA', 'COLLECTION'], read: readSchemaCollection }],
  ['CONTRACT', { kind: 'contract', words: ['CONTRACT'], read: readContract }],
  ['QUEUE', { kind: 'queue', words: ['QUEUE'], read: readQueue }],
  ['SERVICE', { kind: 'service', words: ['SERVICE'], read: readService }],
  ['ROUTE', { kind: 'route', words: ['ROUTE'], read: readRoute }],
  ['BROKER', { kind: 'priority', words: ['BROKER', 'PRIORITY'], read: readPriority }],
]);

/** Whether objects of this kind belong to a schema. The others belong to a database, and have one-part names. */
export function hasSchema(kind: ObjectKind): boolean {
  return kind === 'queue' || kind === 'schema collection';
}

function findSyntax(cursor: Cursor): Syntax | undefined {
  const verb = cursor.peekKey();
  if (verb !== 'CREATE' && verb !== 'ALTER' && verb !== 'DROP') return undefined;
  if (cursor.matches(verb, 'XML', 'INDEX') || cursor.matches(verb, 'SERVICE', 'MASTER', 'KEY')) return undefined;
  const word = cursor.peekKey(1);
  // `CREATE QUEU` is treated as a broker statement with a typo, so that it is reported instead of skipped.
  const isTypo = ([key]: [string, Syntax]): boolean => verb === 'CREATE' && distance(key, word) === 1;
  return SYNTAX_BY_KEYWORD.get(word) ?? [...SYNTAX_BY_KEYWORD].find(isTypo)?.[1];
}

export function isAtBrokerStatement(cursor: Cursor): boolean {
  return findSyntax(cursor) !== undefined;
}

export function readStatement(cursor: Cursor, variables: Variables): Statement {
  const location = cursor.location;
  const { kind, words, read } = findSyntax(cursor) ?? cursor.fail('a broker statement');
  const isCreateOrAlter = cursor.peekKey(-1) === 'OR';
  const verb = cursor.expectOneOf('CREATE', 'ALTER', 'DROP');
  if (isCreateOrAlter)
    throw new ScriptError(location, `T-SQL has no CREATE OR ALTER for a ${kind}. Write one of the two.`);
  cursor.expect(...words);
  if (verb === 'DROP') cursor.consume('IF', 'EXISTS');
  const target = hasSchema(kind) ? readKnownObjectName(cursor) : { name: readKnownName(cursor) };
  const statement: Statement = { verb, kind, target, location, options: new Map(), members: new Map() };
  if (verb === 'CREATE' && cursor.consume('AUTHORIZATION')) cursor.readIdentifier();
  if (verb !== 'DROP') read(cursor, statement, variables);
  cursor.expectEnd();
  return statement;
}

function readKnownName(cursor: Cursor): string {
  const location = cursor.location;
  return requireKnownValue(cursor.readIdentifier(), location);
}

function readKnownObjectName(cursor: Cursor): ObjectName {
  const location = cursor.location;
  const objectName = cursor.readObjectName();
  requireKnownValue(`${objectName.schema ?? 'dbo'}.${objectName.name}`, location);
  return objectName;
}

function readMessageType(cursor: Cursor, { verb, options }: Statement): void {
  if (verb === 'CREATE' && !cursor.matches('VALIDATION')) return;
  const location = cursor.location;
  cursor.expect('VALIDATION', '=');
  const value = cursor.expectOneOf('NONE', 'EMPTY', 'WELL_FORMED_XML', 'VALID_XML');
  if (value === 'VALID_XML') cursor.expect('WITH', 'SCHEMA', 'COLLECTION');
  options.set('VALIDATION', {
    value,
    location,
    object: value === 'VALID_XML' ? readKnownObjectName(cursor) : undefined,
  });
}

function readSchemaCollection(cursor: Cursor, { verb, members, location }: Statement, variables: Variables): void {
  cursor.expect(verb === 'CREATE' ? 'AS' : 'ADD');
  if (cursor.isAtStatementBoundary) cursor.fail('a schema');
  const value = evaluateExpression(cursor, variables);
  members.set(value, { value, location });
}

function readContract(cursor: Cursor, { verb, members, location }: Statement): void {
  if (verb === 'ALTER') throw new ScriptError(location, 'T-SQL has no ALTER CONTRACT. Drop it and create it again.');
  cursor.expect('(');
  do {
    const location = cursor.location;
    const type = readKnownName(cursor);
    if (members.has(type))
      throw new ScriptError(location, `${quoteText(type)} is listed twice. List it once, SENT BY ANY.`);
    cursor.expect('SENT', 'BY');
    members.set(type, { value: cursor.expectOneOf('INITIATOR', 'TARGET', 'ANY'), location });
  } while (cursor.expectOneOf(',', ')') === ',');
}

function readQueue(cursor: Cursor, { verb, options }: Statement): void {
  const action = verb === 'ALTER' ? cursor.expectOneOf('WITH', 'REBUILD', 'REORGANIZE', 'MOVE') : undefined;
  if (action === 'WITH' || (!action && cursor.consume('WITH'))) readOptions(cursor, QUEUE_OPTIONS, options);
  // The other clauses configure storage, which has no equivalent in Parley.
  else if (action && cursor.consume('WITH')) cursor.skip();
  if (cursor.consume(action === 'MOVE' ? 'TO' : 'ON')) cursor.skip();
}

function readService(cursor: Cursor, { verb, options, members }: Statement): void {
  if (verb === 'CREATE' || !cursor.matches('(')) {
    const location = cursor.location;
    cursor.expect('ON', 'QUEUE');
    const object = readKnownObjectName(cursor);
    options.set('QUEUE', { value: object.name, object, location });
  }
  if (!cursor.consume('(')) return;
  do {
    const location = cursor.location;
    const change = verb === 'ALTER' ? cursor.expectOneOf('ADD', 'DROP') : undefined;
    if (change) cursor.expect('CONTRACT');
    const value = readKnownName(cursor);
    members.set(value, change === 'DROP' ? undefined : { value, location });
  } while (cursor.expectOneOf(',', ')') === ',');
}

function readRoute(cursor: Cursor, { verb, options, location }: Statement): void {
  cursor.expect('WITH');
  readOptions(cursor, ROUTE_OPTIONS, options);
  cursor.expectEnd();
  if (verb === 'CREATE' && !options.has('ADDRESS')) throw new ScriptError(location, 'A route needs an ADDRESS.');
}

function readPriority(cursor: Cursor, { options }: Statement): void {
  cursor.expect('FOR', 'CONVERSATION');
  if (!cursor.consume('SET', '(')) return;
  if (!cursor.matches(')')) readOptions(cursor, PRIORITY_OPTIONS, options);
  cursor.expect(')');
}
