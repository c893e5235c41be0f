import type { Findings } from '../findings.ts';
import type { Cursor } from '../sql/cursor.ts';
import { isAtBrokerStatement } from '../sql/statements.ts';
import { containsBrokerStatement, createUnknownValue, type Variables } from '../sql/values.ts';
import { isAtModule } from './modules.ts';

const INTERPRETED_KEYWORDS = new Set(
  'BEGIN DECLARE DENY ELSE END EXEC EXECUTE FETCH GOTO GRANT IF PRINT RAISERROR RETURN REVOKE THROW USE WHILE ;'.split(
    ' ',
  ),
);
const IAM_ADVICE = 'Brokers sign their requests with IAM, over TLS.';

/** Statements that configure Service Broker but define nothing that a catalog holds, by their first words. */
const ADVICE_BY_KEYWORDS: [words: string[], message: string][] = [
  [['CREATE', 'CERTIFICATE'], `A certificate is not converted, and messaging needs none. ${IAM_ADVICE}`],
  [
    ['CREATE', 'REMOTE', 'SERVICE', 'BINDING'],
    `A remote service binding is not converted, and is not needed. ${IAM_ADVICE}`,
  ],
  [
    ['CREATE', 'EVENT', 'NOTIFICATION'],
    'An event notification is not converted. For QUEUE_ACTIVATION, activate the queue in pull mode; ' +
      'for other events, have your own code send the message.',
  ],
];

/** True at the `ROLLBACK` statement, but not at the option in `ALTER DATABASE … WITH ROLLBACK IMMEDIATE`. */
export function isAtRollback(cursor: Cursor): boolean {
  return cursor.matches('ROLLBACK') && cursor.peekKey(-1) !== 'WITH';
}

/** Whether the interpreter handles the statement that starts at the cursor. */
function isAtInterpretedStatement(cursor: Cursor): boolean {
  if (cursor.matches('IF', 'EXISTS') && cursor.peekKey(2) !== '(') return false; // DROP TABLE IF EXISTS
  if (isAtRollback(cursor)) return true;
  if (cursor.matches('SET') || cursor.matches('SELECT')) return cursor.peekKey(1).startsWith('@');
  return (
    INTERPRETED_KEYWORDS.has(cursor.peekKey()) ||
    cursor.matches('CREATE') ||
    cursor.matches('DROP', 'DATABASE') ||
    isAtModule(cursor)
  );
}

/**
 * Skips SQL that defines no broker object, up to the next statement that the interpreter handles. It may skip several
 * statements as one, which is safe because none of them affects the catalog.
 */
export function skipOtherSql(cursor: Cursor, variables: Variables, findings: Findings | undefined): void {
  const { location, index: startIndex } = cursor;
  const advice = ADVICE_BY_KEYWORDS.find(([words]) => cursor.matches(...words));
  if (advice) findings?.addNote(location, advice[1]);
  const isEndpoint = cursor.matches('CREATE', 'ENDPOINT');
  const isMessage = ['PRINT', 'RAISERROR', 'THROW'].includes(cursor.peekKey());
  const isGrant = cursor.matches('GRANT');

  // Permission names look like statements: GRANT CREATE QUEUE TO …
  if (isGrant || cursor.matches('DENY') || cursor.matches('REVOKE')) {
    cursor.readUntil(() => cursor.matches('TO') || cursor.matches('FROM'));
  }
  do cursor.skip();
  while (!cursor.isDone && !isAtInterpretedStatement(cursor) && !isAtBrokerStatement(cursor));

  for (let index = startIndex; index < cursor.index; index++) {
    const [token, nextKey] = [cursor.tokens[index], cursor.tokens[index + 1]?.key ?? ''];
    if (!token) break;
    const { key, kind, text, line } = token;
    const previousKey = cursor.tokens[index - 1]?.key ?? '';
    const mayAssign =
      ['=', '+', 'OUT', 'OUTPUT'].includes(nextKey) && /^(?:SELECT|SET|EXEC|EXECUTE|,|=|\)|\d+)$/.test(previousKey);
    if (variables.has(key) && (mayAssign || cursor.tokens[startIndex]?.key === 'FETCH' || previousKey === 'INTO')) {
      variables.set(key, createUnknownValue('@'));
    }
    if (isEndpoint && key === 'SERVICE_BROKER') {
      findings?.addNote(
        location,
        `A Service Broker endpoint is not converted: peers call the broker's URL. ${IAM_ADVICE}`,
      );
    }
    if (isGrant && key === 'SERVICE' && nextKey === ':') {
      findings?.addNote(
        location,
        "A permission on a service is not converted. Grant the caller's IAM role with broker.grant(), and limit " +
          "who may begin a contract with `from` in the service's contracts.",
      );
    }
    if (kind === 'string' && !isMessage && containsBrokerStatement(text)) {
      findings?.addNote(
        { ...location, line },
        'This text looks like a broker statement, but no EXEC runs it directly, so it was omitted. If it should run, write it out.',
      );
    }
  }
}
