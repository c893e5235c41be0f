import stringWidth from 'string-width';
import { stringifyExact } from '../protocol/exact-json.ts';
import { escapeControlCharacters } from '../util/terminal.ts';
import type { Streams } from './streams.ts';

export const exitCodes = { rejected: 1, unconfirmed: 2, unreachable: 3, blocked: 4, noMessages: 5 } as const;

export type Cell = string | number | undefined;

/** Ends a command with a message and an exit code. */
export class CommandError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number = exitCodes.rejected) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** Escapes line breaks and control characters, so that a name, a body or an error cannot forge a line of output. */
export const escapeLine = (text: string): string =>
  escapeControlCharacters(text).replace(/[\n\t\u2028\u2029]/g, (character) => (character === '\t' ? '\\t' : '\\n'));

export function formatTable(rows: Cell[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => escapeLine(String(cell ?? '-'))));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [index, cell] of row.slice(0, -1).entries())
      widths[index] = Math.max(widths[index] ?? 0, stringWidth(cell));
  }
  const padCell = (cell: string, index: number): string =>
    cell + ' '.repeat(Math.max((widths[index] ?? 0) - stringWidth(cell), 0));
  return cells.map((row) => row.map(padCell).join('  ').trimEnd());
}

/** Writes results to standard output, as text or as JSON. Prompts, notes and progress go to standard error. */
export class Output {
  readonly json: boolean;
  readonly streams: Streams;
  /** False once a write to standard output has failed. */
  isOpen = true;
  readonly #skipsConfirmation: boolean;
  #progressText = '';
  #lastProgressAt = Date.now();

  constructor(streams: Streams, { json = false, yes = false }: { json?: boolean; yes?: boolean }) {
    this.streams = streams;
    this.json = json;
    this.#skipsConfirmation = yes;
  }

  /** Prints `value` with `--json`, and otherwise `lines`. */
  printResult(value: unknown, ...lines: string[]): Promise<void> {
    return this.printResults([value], lines);
  }

  /**
   * With `--json`, prints one line per value. A raw line break in a body's JSON is whitespace, so it is safe to
   * replace.
   */
  printResults(values: unknown[], lines: string[]): Promise<void> {
    const toJsonLine = (value: unknown): string => stringifyExact(value).replace(/[\r\n]/g, ' ');
    return this.write((this.json ? values.map(toJsonLine) : lines.map(escapeLine)).map((line) => `${line}\n`).join(''));
  }

  async write(text: string): Promise<void> {
    this.#clearProgress();
    if (text !== '') this.isOpen &&= await this.streams.writeOut(escapeControlCharacters(text));
  }

  printNote(...lines: string[]): void {
    this.#clearProgress();
    for (const line of lines) this.streams.writeErr(`${escapeLine(line)}\n`);
  }

  /** Rewrites one line on a terminal. Otherwise prints a line at most every 5 s. */
  showProgress(text: string): void {
    if (this.streams.isTerminal) {
      this.#progressText = text;
      this.streams.writeErr(`\r\x1b[K${text}`);
    } else if (Date.now() - this.#lastProgressAt >= 5000) {
      this.#lastProgressAt = Date.now();
      this.printNote(text);
    }
  }

  /** `warnings` are printed even with `--yes`, so that a log records what was confirmed. */
  async confirm(question: string, ...warnings: string[]): Promise<void> {
    this.printNote(...warnings);
    if (this.#skipsConfirmation) return;
    const { prompt } = this.streams;
    if (!prompt)
      throw new CommandError(
        `${question} Standard input is not a terminal, so nothing was changed. Add --yes.`,
        exitCodes.unconfirmed,
      );
    const reply = await prompt(`${escapeLine(question)} [y/N] `);
    if (!/^y(es)?$/i.test(reply.trim())) throw new CommandError('Nothing was changed.', exitCodes.unconfirmed);
  }

  #clearProgress(): void {
    if (this.#progressText) this.streams.writeErr('\r\x1b[K');
    this.#progressText = '';
  }
}
