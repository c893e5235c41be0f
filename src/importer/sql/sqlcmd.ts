import { win32 } from 'node:path';
import { quoteText } from '../../protocol/errors.ts';
import { type Findings, ScriptError, type SourceLocation } from '../findings.ts';
import { type Token, tokenize } from './tokens.ts';

export interface Script {
  /** The path to show in messages. */
  file: string;
  text: string;
}

/** The tokens that SQLCMD would send to a server as one batch. */
export interface Batch {
  file: string;
  /** From the last `:connect`; empty before the first. */
  server: string;
  tokens: Token[];
}

const VARIABLE = /\$\(([^()\s]{1,128})\)/g;
const SETVAR = /^(\S+)(?:\s+(?:"((?:[^"]|"")*)"|(\S+)))?/;

/** Emulates SQLCMD on a list of files: `GO`, `:setvar`, `$(Name)` and `:connect`. */
export class Sqlcmd {
  readonly #scripts: readonly Script[];
  readonly #findings: Findings;
  readonly #fileNames: ReadonlySet<string>;
  readonly #commandLineVariables: ReadonlyMap<string, string>;
  readonly #variables: Map<string, string>;
  #server = '';

  constructor(scripts: readonly Script[], variables: Record<string, string>, findings: Findings) {
    this.#scripts = scripts;
    this.#findings = findings;
    this.#fileNames = new Set(scripts.map(({ file }) => toFileName(file)));
    this.#commandLineVariables = new Map(Object.entries(variables).map(([name, value]) => [name.toUpperCase(), value]));
    this.#variables = new Map(this.#commandLineVariables);
  }

  forEachBatch(onBatch: (batch: Batch) => void): void {
    for (const script of this.#scripts) this.#findings.captureError(() => this.#readScript(script, onBatch));
  }

  #readScript({ file, text }: Script, onBatch: (batch: Batch) => void): void {
    let tokens: Token[] = [];
    const flushBatch = (): void => {
      onBatch({ file, server: this.#server, tokens });
      tokens = [];
    };
    // DOS's end-of-file mark is what `copy a.sql + b.sql` leaves behind.
    const normalizedText = removeNulPadding(file, text.replace(/\r\n?/g, '\n').replaceAll('\x1a', ' '));
    for (const token of tokenize(normalizedText, { file, line: 1 }, this.#expandVariables)) {
      if (token.kind !== 'command') {
        tokens.push(token);
        continue;
      }
      const [word = ''] = token.text.toLowerCase().split(/[\s;"]/, 1);
      const argument = this.#expandVariables(token.text.slice(word.length).trim());
      const location = { file, line: token.line };
      if (word === 'go' || word === ':connect') flushBatch();
      if (word === ':connect') this.#server = argument.split(/\s/, 1).join().replaceAll('"', '');
      if (word === ':setvar') this.#setVariable(argument, location);
      if (word === ':r')
        this.#checkInclude(
          argument
            .replace(/\s--.*/, '')
            .replaceAll('"', '')
            .trim(),
          location,
        );
    }
    flushBatch();
  }

  /** A variable with no value is left unexpanded, which is an error only in a broker statement. */
  readonly #expandVariables = (text: string): string =>
    text.includes('$(')
      ? text.replace(VARIABLE, (reference, name: string) => this.#variables.get(name.toUpperCase()) ?? reference)
      : text;

  #setVariable(argument: string, location: SourceLocation): void {
    const [, name = '', quoted, bare] = SETVAR.exec(argument) ?? [];
    const key = name.toUpperCase();
    const value = quoted?.replaceAll('""', '"') ?? bare;
    if (value === undefined) this.#variables.delete(key);
    else this.#variables.set(key, value);
    if (this.#commandLineVariables.has(key) && this.#commandLineVariables.get(key) !== value) {
      this.#findings.addNote(
        location,
        `This :setvar overrides -v ${name}, as in SQLCMD. Remove the line to use your value.`,
      );
    }
  }

  /** The importer opens only the files that the user names, so `:r` of any other file only adds a note. */
  #checkInclude(path: string, location: SourceLocation): void {
    if (this.#fileNames.has(toFileName(path))) return;
    this.#findings.addNote(
      location,
      `The included file ${quoteText(path)} was not read. Add it to the command line, in the order that it runs.`,
    );
  }
}

/** NULs at the end of `text` are padding. One with text after it is an error. */
function removeNulPadding(file: string, text: string): string {
  const index = text.indexOf('\0');
  if (index < 0) return text;
  const content = text.slice(0, index);
  if (text.slice(index).replaceAll('\0', '').trim() === '') return content;
  throw new ScriptError(
    { file, line: content.split('\n').length },
    'This line has a NUL character. Remove it, or if the file is UTF-16, save it with a byte order mark.',
  );
}

function toFileName(path: string): string {
  return win32.basename(path).toLowerCase();
}
