import { getErrorMessage } from '../protocol/errors.ts';
import { escapeControlCharacters } from '../util/terminal.ts';

/** Prints the message of `error` to standard error, after its stack if PARLEY_DEBUG is set. */
export function printError(error: unknown): void {
  if (process.env.PARLEY_DEBUG) console.error(error);
  console.error(`error: ${escapeControlCharacters(getErrorMessage(error))}`);
}
