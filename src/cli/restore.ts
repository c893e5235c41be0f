import { Command, InvalidArgumentError } from 'commander';
import * as z from 'zod';
import type { ClientConfig } from '../adapters/aws-sdk/clients.ts';
import { selectProfile } from './operator.ts';
import { parseNonBlank, parseNonNegativeInteger } from './option-parsers.ts';
import { CommandError, Output } from './output.ts';
import { formatRestoreReport } from './repair.ts';
import { processStreams, type Streams } from './streams.ts';

interface RestoreOptions {
  stack: string;
  to?: Date;
  broker?: string;
  withCatalog?: boolean;
  drainSeconds?: number;
  cancel?: boolean;
  yes?: boolean;
  profile?: string;
  region?: string;
}

/** `config` replaces the AWS settings of the environment. */
export function createRestoreCommand(streams: Streams = processStreams, config?: ClientConfig): Command {
  return new Command('restore')
    .description("return a deployed broker's tables to an earlier time, from point-in-time recovery")
    .requiredOption('--stack <name>', 'the CloudFormation stack that has the broker', parseNonBlank)
    .option('--to <time>', 'the time to restore to, such as 2027-01-08T14:30:00Z', parseTime)
    .option('--broker <id>', "the broker's construct id, if the stack has several")
    .option('--with-catalog', 'restore the Catalog table too')
    .option(
      '--drain-seconds <count>',
      'the wait for running invocations (default: their longest timeout)',
      parseNonNegativeInteger,
    )
    .option('--cancel', 'undo an interrupted restore that has not overwritten anything')
    .option('-y, --yes', 'skip the confirmation prompt')
    .option('--profile <name>', 'the AWS profile to use')
    .option('--region <name>', "the stack's AWS region")
    .addHelpText('after', '\nIf it is interrupted, run the same command again.')
    .action(async (options: RestoreOptions) => {
      const output = new Output(streams, options);
      if (!config) await selectProfile(options.profile);
      try {
        await runRestore(options, output, config ?? { region: options.region });
      } catch (error) {
        if (!(error instanceof CommandError)) throw error;
        output.printNote(`error: ${error.message}`);
        streams.exit(error.exitCode);
      }
    });
}

async function runRestore(options: RestoreOptions, output: Output, config: ClientConfig): Promise<void> {
  // Imported lazily, so that other commands do not load the AWS clients.
  const { cancelRestore, restoreStack } = await import('../hosts/aws/restore/restore-stack.ts');
  const request = {
    stackName: options.stack,
    brokerId: options.broker,
    includesCatalog: options.withCatalog,
    drainMs: options.drainSeconds === undefined ? undefined : options.drainSeconds * 1000,
  };
  const environment = {
    config,
    confirm: output.confirm.bind(output),
    log: output.printNote.bind(output),
    showProgress: output.showProgress.bind(output),
    now: output.streams.now,
    sleep: output.streams.sleep,
  };
  if (options.cancel) {
    if (await cancelRestore({ ...request, time: options.to }, environment))
      return output.printResult(undefined, 'The restore is cancelled.');
    throw new CommandError(
      'No restore is in progress, so nothing was changed. One that has finished cannot be cancelled.',
    );
  }
  if (!options.to) throw new CommandError('--to is required, such as --to 2027-01-08T14:30:00Z.');
  const report = await restoreStack({ ...request, time: options.to }, environment);
  await output.printResult(
    report,
    ...(report ? [...formatRestoreReport(report), `The epoch is now ${report.epoch}.`] : []),
    `The broker is restored to ${options.to.toISOString()}, and its functions are started.`,
  );
}

/** DynamoDB restores to a whole second, so a fraction is dropped. */
function parseTime(text: string): Date {
  if (z.iso.datetime({ offset: true }).safeParse(text).success)
    return new Date(Math.floor(Date.parse(text) / 1000) * 1000);
  throw new InvalidArgumentError('Expected a time with seconds and a UTC offset, such as 2027-01-08T14:30:00Z.');
}
