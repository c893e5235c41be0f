import { quoteText } from '../../protocol/errors.ts';
import { type Findings, formatLocation, ScriptError, type SourceLocation } from '../findings.ts';
import type { Statement } from '../sql/statements.ts';
import { requireKnownValue } from '../sql/values.ts';
import type { Branch } from './branch.ts';
import { type DatabaseScope, Databases, describeObject } from './databases.ts';
import { explainMissingObject } from './missing.ts';

/** Applies broker statements, and adds a note for each one that has no effect or an uncertain one. */
export class Session {
  readonly databases = new Databases();
  readonly findings: Findings;
  readonly #skippedStatements: { statement: Statement; scope: DatabaseScope; branch: Branch }[] = [];
  /** `ALTER` statements whose object did not exist. */
  readonly #failedAlters: { statement: Statement; scope: DatabaseScope }[] = [];
  /** The broker statements since the last `BEGIN TRANSACTION`. Undefined before it and after a `ROLLBACK`. */
  #statementsInTransaction: number | undefined;

  constructor(findings: Findings) {
    this.findings = findings;
  }

  apply(statement: Statement, scope: DatabaseScope, branch: Branch | undefined): void {
    const { verb, kind, target, location } = statement;
    if (branch?.runs === false) {
      if (verb !== 'DROP') this.#skippedStatements.push({ statement, scope, branch });
      if (verb === 'CREATE') this.databases.recordAbsence(kind, target.name, { cause: 'skipped', location });
      return;
    }
    if (branch?.isLoop) {
      throw new ScriptError(location, 'A broker statement in a WHILE loop cannot be followed. Write each one out.');
    }

    if (this.#statementsInTransaction !== undefined) this.#statementsInTransaction++;
    if (verb === 'CREATE') this.#create(statement, scope);
    else if (!this.databases.modify(statement, scope)) {
      if (verb === 'ALTER') this.#failedAlters.push({ statement, scope });
      return;
    }
    for (const condition of branch?.undecidedConditions ?? []) {
      // An existence test that names the object being created or dropped is only a guard, so it needs no note.
      if (
        verb !== 'ALTER' &&
        condition.testsExistence &&
        condition.text.toLowerCase().includes(target.name.toLowerCase())
      )
        continue;
      if (!condition.testsExistence) requireKnownValue(condition.text, condition.location);
      this.findings.addNote(
        condition.location,
        'Only the server could evaluate this condition, so the broker statements under it were all assumed to run. Remove any that should not.',
      );
    }
  }

  /** SQL Server fails only the second `CREATE` of a name. */
  #create(statement: Statement, scope: DatabaseScope): void {
    const existing = this.databases.create(statement, scope);
    if (!existing) return;
    this.findings.addNote(
      statement.location,
      `The ${describeObject(existing)} was already created, differently, at ${formatLocation(existing.location)}, so this definition was ` +
        'omitted. To keep both, rename one, or put a USE before each if their databases differ.',
    );
  }

  beginTransaction(): void {
    this.#statementsInTransaction = 0;
  }

  rollBack(location: SourceLocation): void {
    if (this.#statementsInTransaction) {
      this.findings.addNote(
        location,
        'ROLLBACK is not followed, so the broker statements in its transaction were kept. Remove any that it undoes.',
      );
    }
    this.#statementsInTransaction = undefined;
  }

  dropDatabase(scope: DatabaseScope, location: SourceLocation): void {
    if (!this.databases.dropDatabase(scope, location)) return;
    this.findings.addNote(
      location,
      `This drops the database ${quoteText(scope.database)}, so its broker objects were omitted. To keep them, remove the statement.`,
    );
  }

  /** Adds the notes that depend on what exists in the end. */
  close(): void {
    for (const { statement, scope } of this.#failedAlters) {
      const { kind, target, location } = statement;
      const later = this.databases.find(kind, target, scope);
      const advice = later
        ? `${formatLocation(later.location)} creates it later: put that first.`
        : explainMissingObject(this.databases, kind, target.name);
      const subject = describeObject({ kind, name: target.name });
      this.findings.addNote(
        location,
        `This changes the ${subject}, which nothing before it creates, so it was omitted. ${advice}`,
      );
    }
    for (const { statement, scope, branch } of this.#skippedStatements) {
      const { kind, target, location } = statement;
      if (this.databases.find(kind, target, scope)) continue;
      this.findings.addNote(
        location,
        `The ${describeObject({ kind, name: target.name })} was omitted: on an empty server, line ` +
          `${branch.location.line} keeps this from running. Give the files that it depends on first, or remove the condition.`,
      );
    }
  }
}
