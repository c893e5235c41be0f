import { fstatSync, writeFileSync } from 'node:fs';
import { printError } from './print-error.ts';

let writeFailed = false;

/** Resolves with false if `text` was not written in full. */
export async function writeStdout(text: string): Promise<boolean> {
  const { stdout } = process;
  if (!fstatSync(stdout.fd).isFile()) return new Promise((resolve) => stdout.write(text, (error) => resolve(!error)));
  try {
    // `stdout.write` reports success after a partial write to a file, such as the one that fills the disk.
    writeFileSync(stdout.fd, text);
    return true;
  } catch (error) {
    reportWriteError(error as Error);
    return false;
  }
}

/** Turns a failed write to standard output into one error message and exit code 1, instead of an uncaught exception. */
export function handleWriteErrors(): void {
  process.stdout.on('error', reportWriteError);
  // No stream is left to report this on.
  process.stderr.on('error', () => {});
  process.on('exit', () => {
    // `--help` exits before the `error` event.
    if (process.stdout.errored) reportWriteError(process.stdout.errored);
    if (writeFailed) process.exitCode = 1;
  });
}

function reportWriteError(error: NodeJS.ErrnoException): void {
  // EPIPE means that a reader such as `head` needs no more output.
  if (error.code === 'EPIPE' || writeFailed) return;
  writeFailed = true;
  printError(`Cannot write to standard output: ${error.message}`);
}
