import { setTimeout } from 'node:timers/promises';
import { Command } from 'commander';
import { addOperatorCommands } from '../src/cli/commands/operator-commands.ts';
import type { Streams } from '../src/cli/streams.ts';

export interface CliResult {
  code: number;
  out: string;
  err: string;
}

export interface CliOptions {
  /** The answer to every prompt. Without it, the command runs as if standard input were not a terminal. */
  answer?: string;
  /** The content of standard input. */
  input?: string | Uint8Array;
  /** Receives all standard output so far after each write. Returning false simulates a closed pipe. */
  onOutput?(output: string): Promise<boolean | undefined> | boolean | undefined;
  now?(): number;
  sleep?(ms: number, resultSoFar: CliResult): Promise<void>;
}

/** Runs a `parley` command in this process, against the broker at `url`. A string is split at spaces. */
export async function runCli(
  url: string,
  commandLine: string | string[],
  { answer, input = '', onOutput, now = Date.now, sleep = (ms) => setTimeout(ms) }: CliOptions = {},
): Promise<CliResult> {
  const result: CliResult = { code: 0, out: '', err: '' };
  const prompt = async (question: string) => {
    result.err += question;
    return answer ?? '';
  };
  const streams: Streams = {
    async writeOut(text) {
      result.out += text;
      return (await onOutput?.(result.out)) ?? true;
    },
    writeErr(text) {
      result.err += text;
    },
    readInput: async () => Buffer.from(input),
    prompt: answer === undefined ? undefined : prompt,
    isTerminal: false,
    now,
    sleep: (ms) => sleep(ms, result),
    exit(code) {
      result.code = code;
    },
  };
  const program = addOperatorCommands(new Command('parley'), streams);
  for (const command of [program, ...program.commands]) command.exitOverride();
  const args = typeof commandLine === 'string' ? commandLine.split(' ') : commandLine;
  await program.parseAsync([...args, '--url', url], { from: 'user' });
  return result;
}
