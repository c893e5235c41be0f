import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { isLoopback } from '../../src/util/loopback.ts';

/** With 8 hex digits after it, short enough that CloudFormation does not truncate it in the names that it generates. */
export const NAME_PREFIX = 'ParleyTest';

export interface Options {
  profile?: string;
  endpoint?: string;
  yes: boolean;
  bootstrap: boolean;
  topic?: string[];
  samples: number;
  delete?: string;
}

function parseEndpoint(text: string): string {
  const url = URL.parse(text);
  if (url?.protocol === 'http:' && isLoopback(url.hostname)) return url.origin;
  throw new InvalidArgumentError('Expected a loopback URL, such as http://127.0.0.1:4566.');
}

function parseSampleCount(text: string): number {
  if (/^[1-9]\d{0,2}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected an integer from 1 to 999.');
}

/** The stacks of that name are deleted with their data, so no other form is accepted. */
function parseRunName(text: string): string {
  if (new RegExp(`^${NAME_PREFIX}[0-9a-f]{8}$`).test(text)) return text;
  throw new InvalidArgumentError(`Expected a run's name: ${NAME_PREFIX} and 8 hex digits, with nothing after them.`);
}

export function parseOptions(): Options {
  const topics = readdirSync(join(import.meta.dirname, '../conformance/cases')).map((file) => basename(file, '.ts'));
  const endpoint = new Option('--endpoint <url>', 'use an emulator on loopback, with dummy credentials');
  return new Command('npm run test:aws --')
    .description('Deploys temporary stacks to your AWS account, tests them, and deletes them.')
    .option('--profile <name>', 'an AWS profile, in place of the usual credentials')
    .option('--yes', 'do not ask for confirmation', false)
    .option('--bootstrap', 'prepare the account and Region for CDK, if that has not been done', false)
    .addOption(
      new Option(
        '--topic <names...>',
        'run only these topics of the conformance suite, beside the latency and IAM tests',
      ).choices(topics),
    )
    .option('--samples <count>', 'sends to measure for each latency', parseSampleCount, 50)
    .option('--delete <name>', 'only delete what an earlier run left', parseRunName)
    .addOption(endpoint.argParser(parseEndpoint).conflicts('profile'))
    .parse()
    .opts<Options>();
}
