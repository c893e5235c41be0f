import type { SourceLocation } from '../findings.ts';
import type { Cursor, ObjectName } from './cursor.ts';
import { isKnownValue, requireKnownValue } from './values.ts';

export interface Setting {
  value: string;
  /** Set when the value names a queue or a schema collection. */
  object?: ObjectName | undefined;
  location: SourceLocation;
}

/** What one statement sets, by name. Undefined removes an earlier setting. */
export type Settings = Map<string, Setting | undefined>;

type ReadValue = (cursor: Cursor) => string | undefined;

/** Each option is `NAME = value`, or `NAME ( more options )`, which are recorded as `NAME.OPTION`. */
export interface Grammar {
  [option: string]: ReadValue | Grammar;
}

const readOnOrOff: ReadValue = (cursor) => cursor.expectOneOf('ON', 'OFF');
const readText: ReadValue = (cursor) => cursor.readString();

/** Numbers appear only in notes, never in the catalog, so an unknown value is accepted. */
const readNumber: ReadValue = (cursor) => {
  const digits = cursor.peek()?.text ?? '';
  if (!/^\d+$/.test(digits) && isKnownValue(digits)) cursor.fail('an integer');
  cursor.skip();
  return digits;
};

const readKnownText: ReadValue = (cursor) => {
  const location = cursor.location;
  return requireKnownValue(cursor.readString(), location);
};

const readProcedureName: ReadValue = (cursor) => {
  const { database, schema, name } = cursor.readObjectName();
  return [database, schema, name].filter(Boolean).join('.');
};

const readIdentifier: ReadValue = (cursor) => cursor.readIdentifier();

function withUnsetKeyword(keyword: string, read: ReadValue): ReadValue {
  return (cursor) => (cursor.consume(keyword) ? undefined : read(cursor));
}

export const QUEUE_OPTIONS: Grammar = {
  STATUS: readOnOrOff,
  RETENTION: readOnOrOff,
  ACTIVATION: { STATUS: readOnOrOff, PROCEDURE_NAME: readProcedureName, MAX_QUEUE_READERS: readNumber },
  POISON_MESSAGE_HANDLING: { STATUS: readOnOrOff },
};

export const ROUTE_OPTIONS: Grammar = {
  SERVICE_NAME: readKnownText,
  BROKER_INSTANCE: readText,
  LIFETIME: readNumber,
  ADDRESS: readKnownText,
  MIRROR_ADDRESS: readText,
};

export const PRIORITY_OPTIONS: Grammar = {
  CONTRACT_NAME: withUnsetKeyword('ANY', readIdentifier),
  LOCAL_SERVICE_NAME: withUnsetKeyword('ANY', readIdentifier),
  REMOTE_SERVICE_NAME: withUnsetKeyword('ANY', readText),
  PRIORITY_LEVEL: withUnsetKeyword('DEFAULT', readNumber),
};

/** Reads one or more options. The commas between them are optional, as Microsoft's syntax has it. */
export function readOptions(cursor: Cursor, grammar: Grammar, settings: Settings, prefix = ''): void {
  const names = Object.keys(grammar);
  const isActivation = prefix === 'ACTIVATION.';
  const isAtExecuteAs = (): boolean =>
    isActivation && (cursor.matches('EXECUTE', 'AS') || cursor.matches('EXEC', 'AS'));
  do {
    if (isActivation && cursor.consume('DROP')) {
      for (const name of names) settings.set(prefix + name, undefined);
    } else if (isAtExecuteAs()) {
      cursor.index += 2;
      if (!cursor.consume('SELF') && !cursor.consume('OWNER')) cursor.readString();
    } else {
      readOption(cursor, grammar, settings, prefix);
    }
  } while (cursor.consume(',') || names.includes(cursor.peekKey()) || isAtExecuteAs());
}

function readOption(cursor: Cursor, grammar: Grammar, settings: Settings, prefix: string): void {
  const location = cursor.location;
  const name = cursor.expectOneOf(...Object.keys(grammar));
  const rule = grammar[name] ?? {};
  if (typeof rule === 'function') {
    cursor.expect('=');
    const value = rule(cursor);
    settings.set(prefix + name, value === undefined ? undefined : { value, location });
  } else {
    cursor.expect('(');
    readOptions(cursor, rule, settings, `${name}.`);
    cursor.expect(')');
  }
}
