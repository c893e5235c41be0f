import { quoteText } from '../../protocol/errors.ts';
import { ScriptError, type SourceLocation } from '../findings.ts';
import type { Cursor } from './cursor.ts';

/**
 * The text of each T-SQL variable, by its name in uppercase. A part that only a server could compute is the placeholder
 * `$(@name)`, like a SQLCMD variable with no value. It is an error only if it reaches a broker statement.
 */
export type Variables = Map<string, string>;

const UNKNOWN_PLACEHOLDER = /\$\(([^()\s]{1,128})\)/;
const NUMBER = /^\d+$/;
const MAX_VALUE_LENGTH = 64 * 1024 * 1024;
const BROKER_STATEMENT =
  /\b(?:create|alter|drop)\s+(?:message\s+type|xml\s+schema\s+collection|contract|queue|service(?!\s+master\s+key)|route|broker\s+priority)\b/i;

export function isKnownValue(text: string): boolean {
  return !UNKNOWN_PLACEHOLDER.test(text);
}

export function containsBrokerStatement(text: string): boolean {
  return BROKER_STATEMENT.test(text);
}

/**
 * Creates the placeholder for an unknown value derived from `sources`. If a source contains a broker statement, its
 * keywords are kept, so that executing the value is an error.
 */
export function createUnknownValue(name: string, sources: string[] = []): string {
  const statement = sources.map((source) => BROKER_STATEMENT.exec(source)?.[0]).find(Boolean);
  return statement ? `${statement} $(${name})` : `$(${name})`;
}

/** Returns `text` for use in the catalog, or throws if it has a placeholder or undecodable bytes. */
export function requireKnownValue(text: string, location: SourceLocation): string {
  if (text.includes('\ufffd')) {
    throw new ScriptError(
      location,
      `${quoteText(text)} has bytes that are not UTF-8. Save the file as UTF-8 or UTF-16.`,
    );
  }
  const name = UNKNOWN_PLACEHOLDER.exec(text)?.[1];
  if (name === undefined) return text;
  throw new ScriptError(
    location,
    name.startsWith('@')
      ? 'This broker statement is built from a value that is known only when the script runs. Write the statement ' +
          'out, or import a script generated from the database.'
      : `The SQLCMD variable $(${name}) has no value. Pass -v ${name}=VALUE.`,
  );
}

/**
 * Reads an expression. Evaluates only what scripts use to build statements: literals, variables, `+` and string
 * functions.
 */
export function evaluateExpression(cursor: Cursor, variables: Variables): string {
  let value = evaluateTerm(cursor, variables);
  while ('+-*/%'.includes(cursor.peekKey() || ' ')) {
    const isConcatenation = cursor.expectOneOf('+', '-', '*', '/', '%') === '+';
    const right = evaluateTerm(cursor, variables);
    value = isConcatenation ? concatenateValues(value, right) : createUnknownValue('@');
  }
  return value;
}

export function concatenateValues(left: string, right: string): string {
  const isSum = left.length < 20 && NUMBER.test(left) && NUMBER.test(right);
  return isSum || left.length + right.length > MAX_VALUE_LENGTH ? createUnknownValue('@', [left, right]) : left + right;
}

function evaluateTerm(cursor: Cursor, variables: Variables): string {
  const token = cursor.peek();
  if (!token || cursor.isAtStatementBoundary) return createUnknownValue('@');
  if (token.kind === 'string' || token.kind === 'quoted') return cursor.readString();
  if (token.key.startsWith('@') || NUMBER.test(token.key)) {
    cursor.skip();
    return token.key.startsWith('@') ? (variables.get(token.key) ?? createUnknownValue('@')) : token.key;
  }

  const startIndex = cursor.index;
  const value =
    token.key === '(' ? evaluateEntireCursor(cursor.readParenthesized(), variables) : evaluateCall(cursor, variables);
  const listSourceTexts = (): string[] =>
    cursor.tokens.slice(startIndex, cursor.index).map(({ key, text }) => variables.get(key) ?? text);
  return value ?? createUnknownValue('@', listSourceTexts());
}

/** Returns `undefined` unless the cursor's remaining tokens are exactly one expression. */
export function evaluateEntireCursor(cursor: Cursor, variables: Variables): string | undefined {
  const value = evaluateExpression(cursor, variables);
  return cursor.isDone ? value : undefined;
}

function evaluateCall(cursor: Cursor, variables: Variables): string | undefined {
  const name = cursor.peekKey();
  do cursor.skip();
  while (cursor.consume('.'));
  if (!cursor.matches('(')) return undefined;
  const inside = cursor.readParenthesized();
  if (name === 'CAST') return evaluateExpression(inside, variables);

  const values = inside.split(',').map((argument) => evaluateEntireCursor(argument, variables));
  if (!values.every((value) => value !== undefined)) return undefined;
  const [first = '', second, third = ''] = values;
  if (name === 'CONVERT') return second;
  if (name === 'CONCAT') return values.reduce(concatenateValues);
  if (name === 'QUOTENAME' && second === undefined) return `[${first.replaceAll(']', ']]')}]`;
  if (name === 'QUOTENAME' && second === "'") return `'${first.replaceAll("'", "''")}'`;
  if ((name === 'CHAR' || name === 'NCHAR') && NUMBER.test(first)) return String.fromCharCode(Number(first));
  if (name === 'REPLACE' && second && isKnownValue(second)) {
    const parts = first.split(second);
    if (parts.length * third.length < MAX_VALUE_LENGTH) return parts.join(third);
  }
  return undefined;
}
