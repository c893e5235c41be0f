import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeStdout } from './stdout.ts';

/** A command's I/O, clock and exit code. Tests pass their own implementation. */
export interface Streams {
  /** Resolves once `text` is flushed, with false if the pipe is closed or the write failed. */
  writeOut(text: string): Promise<boolean>;
  writeErr(text: string): void;
  readInput(): Promise<Uint8Array>;
  /** Undefined when standard input is not a terminal. */
  prompt?(question: string): Promise<string>;
  /** Whether standard error is a terminal, where a line can be rewritten. */
  isTerminal: boolean;
  /** Epoch ms. */
  now(): number;
  sleep(ms: number): Promise<void>;
  exit(code: number): void;
}

export const processStreams: Streams = {
  writeOut: writeStdout,
  writeErr: (text) => void process.stderr.write(text),
  readInput: () => buffer(process.stdin),
  prompt: process.stdin.isTTY ? promptUser : undefined,
  isTerminal: process.stderr.isTTY === true,
  now: Date.now,
  sleep,
  exit(code) {
    process.exitCode = code;
  },
};

/** Resolves with an empty string on Ctrl-C or Ctrl-D. */
function promptUser(question: string): Promise<string> {
  const readline = createInterface({ input: process.stdin, output: process.stderr });
  const { promise, resolve } = Promise.withResolvers<string>();
  const decline = (): void => {
    process.stderr.write('\n');
    resolve('');
  };
  readline.once('close', decline).question(question, (reply) => {
    readline.off('close', decline).close();
    resolve(reply);
  });
  return promise;
}
