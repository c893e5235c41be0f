import { type Findings, ScriptError, type SourceLocation } from '../findings.ts';
import type { Cursor } from '../sql/cursor.ts';
import { isAtBrokerStatement, readStatement } from '../sql/statements.ts';
import { concatenateValues, createUnknownValue, evaluateExpression, type Variables } from '../sql/values.ts';
import { type Branch, createUndecidedCondition, nestBranch } from './branch.ts';
import { evaluateCondition, negate } from './conditions.ts';
import { type DatabaseScope, resolveScope } from './databases.ts';
import { isAtCall, readDynamicCall } from './dynamic-sql.ts';
import { isAtModule, skipModule } from './modules.ts';
import { isAtRollback, skipOtherSql } from './other-sql.ts';
import type { Session } from './session.ts';

const NON_BLOCK_BEGIN_KEYWORDS = new Set(['TRAN', 'TRANSACTION', 'DISTRIBUTED', 'DIALOG', 'CONVERSATION']);

/** Interprets the parts of one batch that affect broker objects: branches, variables, `USE` and dynamic SQL. */
export class Interpreter {
  /** The current database, which `USE` changes. */
  scope: DatabaseScope;
  readonly #cursor: Cursor;
  readonly #session: Session;
  readonly #variables: Variables = new Map();
  /** Every variable assigned so far, in order, so that a branch can determine which ones it assigned. */
  readonly #assignedNames: string[] = [];
  /** Set by a `RETURN` that certainly runs. The rest of the batch is then treated as a branch that is not taken. */
  #returnBranch: Branch | undefined;
  /** The batch's first `GOTO` that may run. */
  #gotoLocation: SourceLocation | undefined;

  constructor(cursor: Cursor, session: Session, scope: DatabaseScope) {
    this.#cursor = cursor;
    this.#session = session;
    this.scope = scope;
  }

  run(branch?: Branch): void {
    while (!this.#cursor.isDone) this.#runStatement(branch);
  }

  #runStatement(enclosing: Branch | undefined): void {
    const branch = this.#returnBranch ?? enclosing;
    const cursor = this.#cursor;
    const { location } = cursor;
    const runs = branch?.runs !== false;
    const findings = runs ? this.#session.findings : undefined;

    if (cursor.consume(';')) return;
    if (runs) this.#recordControlFlow(branch);
    if (isAtBrokerStatement(cursor)) this.#runBrokerStatement(branch);
    else if (isAtModule(cursor)) skipModule(cursor, findings);
    else if (cursor.matches('IF') || cursor.matches('WHILE')) this.#runConditional(branch);
    else if (cursor.consume('ELSE'))
      this.#runBranch(branch, {
        runs: undefined,
        location,
        undecidedConditions: [createUndecidedCondition([], location)],
      });
    else if (cursor.matches('BEGIN', 'CATCH')) this.#runBlock({ runs: false, location });
    else if (cursor.matches('BEGIN') && !NON_BLOCK_BEGIN_KEYWORDS.has(cursor.peekKey(1))) this.#runBlock(branch);
    else if (!runs && !isAtCall(cursor)) skipOtherSql(cursor, new Map(), undefined);
    else if ((!branch || branch.runs) && cursor.consume('RETURN')) this.#returnBranch = { runs: false, location };
    else if (cursor.consume('USE'))
      this.scope = { ...this.scope, database: cursor.readIdentifier(), selectedAt: location };
    else if (cursor.consume('DROP', 'DATABASE')) this.#dropDatabases();
    else if (['DECLARE', 'SET', 'SELECT'].includes(cursor.peekKey()) && cursor.peekKey(1).startsWith('@'))
      this.#runAssignment();
    else if (isAtCall(cursor)) this.#runCall(branch, findings);
    else skipOtherSql(cursor, this.#variables, findings);
  }

  /** `GOTO` and `ROLLBACK` are not followed, so each one that could exclude a broker statement gets a note. */
  #recordControlFlow(branch: Branch | undefined): void {
    const cursor = this.#cursor;
    if (cursor.matches('GOTO')) this.#gotoLocation ??= cursor.location;
    if (cursor.matches('BEGIN', 'TRAN') || cursor.matches('BEGIN', 'TRANSACTION')) this.#session.beginTransaction();
    // A conditional `ROLLBACK` is assumed to handle an error, like `CATCH`.
    if (isAtRollback(cursor) && (!branch || branch.runs)) this.#session.rollBack(cursor.location);
  }

  #runBrokerStatement(branch: Branch | undefined): void {
    const cursor = this.#cursor;
    if (this.#gotoLocation) {
      this.#session.findings.addNote(
        this.#gotoLocation,
        'GOTO is not followed, so the broker statements after it were all assumed to run. Remove any that should not.',
      );
    }
    try {
      this.#session.apply(readStatement(cursor, this.#variables), this.scope, branch);
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      this.#session.findings.addError(error.location, error.message);
      while (!cursor.isAtStatementBoundary) cursor.index++;
    }
  }

  #runConditional(outer: Branch | undefined): void {
    const cursor = this.#cursor;
    const { location } = cursor;
    const isLoop = cursor.expectOneOf('IF', 'WHILE') === 'WHILE';
    const condition = cursor.readUntil(() => cursor.isAtNextStatement || cursor.matches('WITH'));
    const state = { databases: this.#session.databases, scope: this.scope, variables: this.#variables };
    const runs = isLoop ? undefined : evaluateCondition(condition, state);
    const undecidedConditions = runs === undefined ? [createUndecidedCondition(condition.tokens, location)] : [];

    this.#runBranch(outer, { runs, location, isLoop, undecidedConditions });
    while (cursor.consume(';'));
    if (cursor.consume('ELSE')) this.#runBranch(outer, { runs: negate(runs), location, undecidedConditions });
  }

  #runBranch(outer: Branch | undefined, inner: Branch): void {
    const firstAssignment = this.#assignedNames.length;
    if (!this.#cursor.isDone) this.#runStatement(nestBranch(outer, inner));
    if (inner.runs === undefined) this.#invalidateVariables(firstAssignment);
  }

  #runBlock(branch: Branch | undefined): void {
    const cursor = this.#cursor;
    cursor.expect('BEGIN');
    const isTry = cursor.consume('TRY');
    cursor.consume('CATCH');
    while (!cursor.isDone && (!cursor.matches('END') || cursor.matches('END', 'CONVERSATION')))
      this.#runStatement(branch);
    if (!cursor.consume('END', 'TRY') && !cursor.consume('END', 'CATCH')) cursor.consume('END');
    if (isTry && cursor.matches('BEGIN', 'CATCH')) this.#runStatement(branch);
  }

  #dropDatabases(): void {
    const cursor = this.#cursor;
    if (cursor.matches('AUDIT') || cursor.matches('SCOPED') || cursor.matches('ENCRYPTION', 'KEY')) return;
    cursor.consume('IF', 'EXISTS');
    do {
      const { location } = cursor;
      this.#session.dropDatabase({ ...this.scope, database: cursor.readIdentifier() }, location);
    } while (cursor.consume(','));
  }

  #runAssignment(): void {
    const cursor = this.#cursor;
    const declares = cursor.expectOneOf('DECLARE', 'SET', 'SELECT') === 'DECLARE';
    const firstAssignment = this.#assignedNames.length;
    do {
      const name = cursor.peekKey();
      if (!name.startsWith('@')) break;
      cursor.skip();
      if (declares) cursor.readUntil(() => cursor.isAtStatementBoundary || cursor.matches('=') || cursor.matches(','));
      const appends = cursor.consume('+', '=');
      if (!appends && !cursor.consume('=')) {
        // An operator such as `-=` leaves the value unknown; a bare `SELECT @name` leaves it alone.
        if (declares || cursor.peekKey(1) === '=') this.#variables.delete(name);
        continue;
      }
      const value = evaluateExpression(cursor, this.#variables);
      this.#variables.set(
        name,
        appends ? concatenateValues(this.#variables.get(name) ?? createUnknownValue('@'), value) : value,
      );
      this.#assignedNames.push(name);
    } while (cursor.consume(','));
    if (cursor.isAtStatementBoundary) return;
    // With a FROM or a WHERE, the assignments happen once per row, or never.
    if (cursor.matches('FROM') || cursor.matches('WHERE')) this.#invalidateVariables(firstAssignment);
    skipOtherSql(cursor, this.#variables, this.#session.findings);
  }

  /** Marks as unknown the variables in `#assignedNames` from index `firstAssignment` on. */
  #invalidateVariables(firstAssignment: number): void {
    for (const name of new Set(this.#assignedNames.slice(firstAssignment))) {
      this.#variables.set(name, createUnknownValue('@', [this.#variables.get(name) ?? '']));
    }
  }

  #runCall(branch: Branch | undefined, findings: Findings | undefined): void {
    const cursor = this.#cursor;
    const call = readDynamicCall(cursor, this.#variables);
    if (!call) {
      skipOtherSql(cursor, findings ? this.#variables : new Map(), findings);
      return;
    }
    // Dynamic SQL has its own variables, and its USE ends with it.
    this.#session.findings.captureError(() =>
      new Interpreter(call.getSqlCursor(), this.#session, resolveScope(call, this.scope)).run(branch),
    );
  }
}
