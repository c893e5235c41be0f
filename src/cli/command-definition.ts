import { Command } from 'commander';
import { getErrorMessage, isProblem } from '../protocol/errors.ts';
import { escapeControlCharacters } from '../util/terminal.ts';
import { addConnectionOptions, type ConnectionOptions, connectOperator, type OperatorClient } from './operator.ts';
import { CommandError, exitCodes, Output } from './output.ts';
import type { Streams } from './streams.ts';

/** The broker clients and the output that a command uses. */
export interface CommandContext extends OperatorClient {
  output: Output;
}

/** A command that calls a running broker. */
export interface CommandDefinition<Options = never> {
  /** The command's name and arguments, such as `why <queue> [conversation]`. */
  usage: string;
  summary: string;
  details?: string;
  /** Each option's flags, help text and value parser. */
  options?: [flags: string, help: string, parse?: (text: string) => unknown][];
  /** The command may prompt for confirmation, so it accepts `--yes`. */
  confirms?: true;
  examples: string[];
  run(context: CommandContext, options: Options, ...args: string[]): Promise<void>;
}

export function createCommand(definition: CommandDefinition, streams: Streams): Command {
  const [name, ...parameters] = definition.usage.split(' ');
  const command = new Command(name).description(definition.summary);
  for (const parameter of parameters) command.argument(parameter);
  for (const [flags, help, parse = String] of definition.options ?? []) {
    if (flags.includes('<')) command.option(flags, help, (text) => parse(text));
    else command.option(flags, help);
  }
  if (definition.confirms) command.option('-y, --yes', 'skip the confirmation prompt');
  const examples = definition.examples.map((example) => `  parley ${example}`).join('\n');
  return addConnectionOptions(command.option('--json', 'print JSON: one line for a result, or for each item of a list'))
    .addHelpText('after', `${definition.details ? `\n${definition.details}\n` : ''}\nExamples:\n${examples}`)
    .action(async () => {
      const options = command.opts<ConnectionOptions & { json?: boolean; yes?: boolean }>();
      const output = new Output(streams, options);
      try {
        await definition.run(
          { ...(await connectOperator(options)), output },
          options as never,
          ...command.processedArgs,
        );
      } catch (error) {
        reportFailure(output, error, command.getOptionValueSource('url') === 'default');
      }
    });
}

function reportFailure(output: Output, error: unknown, usesDefaultUrl: boolean): void {
  const isUnreachable = isProblem(error, 'unavailable', 'internal', 'busy');
  const code = isProblem(error) ? error.code : undefined;
  let detail = getErrorMessage(error);
  if (code === 'unavailable' && usesDefaultUrl) detail += ' Run "parley local", or set --url or PARLEY_URL.';
  output.printNote();
  if (process.env.PARLEY_DEBUG) console.error(error);
  output.streams.writeErr(
    `${escapeControlCharacters(output.json ? JSON.stringify({ code, detail }) : `error: ${detail}`)}\n`,
  );
  output.streams.exit(
    error instanceof CommandError ? error.exitCode : isUnreachable ? exitCodes.unreachable : exitCodes.rejected,
  );
}
