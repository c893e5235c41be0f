import { quoteText } from '../../protocol/errors.ts';
import { ScriptError, type SourceLocation } from '../findings.ts';
import type { Token } from './tokens.ts';

/** `database.schema.name`. An omitted part is `undefined`. */
export interface ObjectName {
  database?: string | undefined;
  schema?: string | undefined;
  name: string;
}

/** Reserved words that begin a statement, and so end a previous statement that has no semicolon. */
const RESERVED_STATEMENT_KEYWORDS = new Set(
  `ALTER BACKUP BEGIN BREAK BULK CHECKPOINT CLOSE COMMIT CONTINUE CREATE DBCC DEALLOCATE DECLARE DELETE DENY DROP ELSE
   END EXEC EXECUTE FETCH GOTO GRANT IF INSERT KILL MERGE OPEN PRINT RAISERROR READTEXT RECONFIGURE RESTORE RETURN
   REVERT REVOKE ROLLBACK SAVE SELECT SET SETUSER SHUTDOWN TRUNCATE UPDATE UPDATETEXT USE WAITFOR WHILE WRITETEXT`.split(
    /\s+/,
  ),
);
const UNRESERVED_STATEMENT_KEYWORDS = new Set(['ADD', 'DISABLE', 'ENABLE', 'GET', 'MOVE', 'RECEIVE', 'SEND', 'THROW']);

/** A position in the tokens of one batch. Keyword arguments must be in uppercase. */
export class Cursor {
  readonly file: string;
  readonly tokens: readonly Token[];
  index = 0;

  constructor(file: string, tokens: readonly Token[]) {
    this.file = file;
    this.tokens = tokens;
  }

  get isDone(): boolean {
    return this.index >= this.tokens.length;
  }

  get location(): SourceLocation {
    return { file: this.file, line: (this.peek() ?? this.tokens.at(-1))?.line ?? 1 };
  }

  /** At the end, a semicolon, or a reserved word that begins the next statement. */
  get isAtStatementBoundary(): boolean {
    return this.isDone || this.peekKey() === ';' || RESERVED_STATEMENT_KEYWORDS.has(this.peekKey());
  }

  /** Also true at words such as `THROW` and `SEND`, which could be names elsewhere. */
  get isAtNextStatement(): boolean {
    return (
      this.isAtStatementBoundary ||
      (UNRESERVED_STATEMENT_KEYWORDS.has(this.peekKey()) && !this.matches('ADD', 'CONTRACT'))
    );
  }

  peek(offset = 0): Token | undefined {
    return this.tokens[this.index + offset];
  }

  peekKey(offset = 0): string {
    return this.peek(offset)?.key ?? '';
  }

  matches(...keys: string[]): boolean {
    return keys.every((key, offset) => this.peekKey(offset) === key);
  }

  consume(...keys: string[]): boolean {
    const isMatch = this.matches(...keys);
    if (isMatch) this.index += keys.length;
    return isMatch;
  }

  expect(...keys: string[]): void {
    for (const key of keys) this.expectOneOf(key);
  }

  expectOneOf<Key extends string>(...keys: Key[]): Key {
    return keys.find((key) => this.consume(key)) ?? this.fail(keys.join(' or '));
  }

  /** Fails unless the statement ends here. Otherwise a misspelled clause would be skipped as another statement. */
  expectEnd(): void {
    const isLabel = this.peek()?.kind === 'word' && this.peekKey(1) === ':';
    if (!this.isAtNextStatement && !isLabel) this.fail('the end of the statement');
  }

  get isAtIdentifier(): boolean {
    return !this.isAtStatementBoundary && this.peek()?.kind !== 'string' && this.peek()?.kind !== 'symbol';
  }

  readIdentifier(): string {
    const token = this.peek();
    if (!token?.text || !this.isAtIdentifier || token.key.startsWith('@')) return this.fail('a name');
    this.index++;
    return token.text;
  }

  readObjectName(): ObjectName {
    const parts: (string | undefined)[] = [];
    let name = this.readIdentifier();
    while (this.consume('.')) {
      parts.push(name);
      if (this.consume('.')) parts.push(undefined);
      name = this.readIdentifier();
    }
    return { database: parts.at(-2), schema: parts.at(-1), name };
  }

  readString(): string {
    const token = this.peek();
    if (token?.kind !== 'string' && token?.kind !== 'quoted') return this.fail("text in 'quotes'");
    this.index++;
    return token.text;
  }

  /** Skips one token, or a whole `( … )` or `CASE … END`. */
  skip(): void {
    const expectedClosers: string[] = [];
    const location = this.location;
    do {
      const key = this.peekKey();
      if (key === '(') expectedClosers.push(')');
      else if (key === 'CASE') expectedClosers.push('END');
      else if (key === expectedClosers.at(-1)) expectedClosers.pop();
      this.index++;
    } while (expectedClosers.length > 0 && !this.isDone);
    if (expectedClosers.length > 0)
      throw new ScriptError(location, `The expression that starts here has no closing ${expectedClosers[0]}.`);
  }

  /** Advances until `isAtEnd` returns true, and returns a cursor over the skipped tokens. */
  readUntil(isAtEnd: () => boolean): Cursor {
    const startIndex = this.index;
    while (!this.isDone && !isAtEnd()) this.skip();
    return new Cursor(this.file, this.tokens.slice(startIndex, this.index));
  }

  /** Skips the parenthesized tokens at the cursor, and returns a cursor over them without the parentheses. */
  readParenthesized(): Cursor {
    const startIndex = this.index;
    this.skip();
    return new Cursor(this.file, this.tokens.slice(startIndex + 1, this.index - 1));
  }

  /** Splits the remaining tokens at each `separator` that is outside parentheses. */
  split(separator: string): Cursor[] {
    const parts: Cursor[] = [];
    do parts.push(this.readUntil(() => this.matches(separator)));
    while (this.consume(separator));
    return parts;
  }

  fail(expected: string): never {
    const token = this.peek();
    const actual = token ? quoteText(token.text) : 'the end of the batch';
    throw new ScriptError(this.location, `Expected ${expected}, but found ${actual}.`);
  }
}
