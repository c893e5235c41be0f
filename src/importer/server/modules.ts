import { quoteText } from '../../protocol/errors.ts';
import type { Findings } from '../findings.ts';
import type { Cursor } from '../sql/cursor.ts';
import { isAtBrokerStatement } from '../sql/statements.ts';
import { containsBrokerStatement } from '../sql/values.ts';

const MODULE_KEYWORDS = new Set(['PROC', 'PROCEDURE', 'TRIGGER', 'FUNCTION', 'VIEW']);

export function isAtModule(cursor: Cursor): boolean {
  if (cursor.matches('CREATE', 'OR', 'ALTER')) return MODULE_KEYWORDS.has(cursor.peekKey(3));
  return (cursor.matches('CREATE') || cursor.matches('ALTER')) && MODULE_KEYWORDS.has(cursor.peekKey(1));
}

/** A procedure, trigger, function or view is the rest of its batch. Its statements are stored, not run. */
export function skipModule(cursor: Cursor, findings: Findings | undefined): void {
  const location = cursor.location;
  cursor.index += cursor.matches('CREATE', 'OR') ? 3 : 1;
  const kind = cursor
    .peekKey()
    .toLowerCase()
    .replace(/^proc$/, 'procedure');
  while (cursor.peekKey(2) === '.') cursor.index += 2;
  const subject = `${kind} ${quoteText(cursor.peek(1)?.text ?? '')}`;

  let usesConversations = false;
  for (; !cursor.isDone; cursor.index++) {
    usesConversations ||=
      cursor.matches('BEGIN', 'DIALOG') ||
      (cursor.peekKey() === 'CONVERSATION' && precedesConversationKeyword(cursor.peekKey(-1)));
    usesConversations ||= cursor.matches('RECEIVE') && /^(?:TOP$|@|\*)/.test(cursor.peekKey(1));
    const token = cursor.peek();
    if (isAtBrokerStatement(cursor) || (token?.kind === 'string' && containsBrokerStatement(token.text))) {
      findings?.addNote(
        cursor.location,
        `This broker statement runs only when the ${subject} does, so it was omitted. To import it, move it out, or end the ${kind} with GO.`,
      );
    }
  }
  if (usesConversations) {
    findings?.addNote(location, `The ${subject} sends or receives messages. Rewrite it as a client or a handler.`);
  }
}

function precedesConversationKeyword(key: string): boolean {
  return ['ON', 'BEGIN', 'END', 'GET', 'MOVE'].includes(key);
}
