import type { Command } from 'commander';
import { printError } from './print-error.ts';
import { handleWriteErrors } from './stdout.ts';

/** Runs `program`. A failure prints one message and exits with code 1. Set PARLEY_DEBUG to print its stack too. */
export async function runProgram(program: Command): Promise<void> {
  handleWriteErrors();
  try {
    await program.parseAsync();
  } catch (error) {
    printError(error);
    // Exits explicitly, since a user's app may have left timers or sockets open.
    process.stderr.write('', () => process.exit(1));
  }
}
