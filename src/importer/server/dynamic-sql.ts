import { Cursor } from '../sql/cursor.ts';
import { tokenize } from '../sql/tokens.ts';
import { containsBrokerStatement, evaluateExpression, isKnownValue, type Variables } from '../sql/values.ts';

export interface DynamicCall {
  /** `Sales.sys.sp_executesql` runs its text in Sales. */
  database?: string | undefined;
  /** Throws if the text cannot be split into tokens. */
  getSqlCursor(): Cursor;
}

/** The first statement of a batch may call a procedure without `EXEC`. */
export function isAtCall(cursor: Cursor): boolean {
  return cursor.matches('EXEC') || cursor.matches('EXECUTE') || (cursor.index === 0 && cursor.isAtIdentifier);
}

/** Reads `EXEC (…)` or a call of `sp_executesql`. For any other call, the cursor does not move. */
export function readDynamicCall(cursor: Cursor, variables: Variables): DynamicCall | undefined {
  const startIndex = cursor.index;
  const isExec = cursor.consume('EXEC') || cursor.consume('EXECUTE');
  if (isExec && cursor.matches('(')) return { getSqlCursor: readSqlArgument(cursor.readParenthesized(), variables) };

  const skipParameterName = (): void => {
    if (cursor.peekKey().startsWith('@') && cursor.peekKey(1) === '=') cursor.index += 2;
  };
  skipParameterName();
  let lastPartOffset = 0;
  while (cursor.peekKey(lastPartOffset + 1) === '.')
    lastPartOffset += cursor.peekKey(lastPartOffset + 2) === '.' ? 3 : 2;
  if (cursor.isAtIdentifier && cursor.peek(lastPartOffset)?.text.toLowerCase() === 'sp_executesql') {
    const { database } = cursor.readObjectName();
    skipParameterName();
    const getSqlCursor = readSqlArgument(cursor, variables);
    for (const { key } of cursor.readUntil(() => cursor.isAtStatementBoundary).tokens) {
      if (key.startsWith('@')) variables.delete(key); // It may be an OUTPUT parameter.
    }
    return { database, getSqlCursor };
  }
  cursor.index = startIndex;
  return undefined;
}

function readSqlArgument(cursor: Cursor, variables: Variables): () => Cursor {
  const { location, index: startIndex } = cursor;
  const isLiteral = cursor.peek()?.kind === 'string';
  const text = evaluateExpression(cursor, variables);
  // A single literal keeps its line numbers in the file. Concatenated text is reported at the line that executes it.
  const keepsLines = isLiteral && cursor.index === startIndex + 1;
  return () => {
    // Partly unknown text may have unbalanced quotes, which is not an error if it contains no broker statement.
    if (!isKnownValue(text) && !containsBrokerStatement(text)) return new Cursor(location.file, []);
    const tokens = [...tokenize(text, location)];
    return new Cursor(location.file, keepsLines ? tokens : tokens.map((token) => ({ ...token, line: location.line })));
  };
}
