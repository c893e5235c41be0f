import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { buildBundle } from '../../infra/functions/bundle.ts';
import { environmentVariables } from '../../src/hosts/aws/settings.ts';
import { packageRoot } from '../../src/util/package-root.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { getPercentile, withTempDirectory } from './timing.ts';

const BASELINE_SOURCE =
  "import { DynamoDBClient } from '@aws-sdk/client-dynamodb'; export const client = new DynamoDBClient();";
const LOAD_TIMER_SOURCE =
  'const start = performance.now(); await import(process.argv[1]); console.log(performance.now() - start);';

/** Loading a bundle makes no request, so these values are placeholders. */
const env = {
  ...Object.fromEntries(Object.values(environmentVariables).map((name) => [name, '1'])),
  AWS_REGION: 'us-east-1',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
  AWS_ACCESS_KEY_ID: 'local',
  AWS_SECRET_ACCESS_KEY: 'local',
  AWS_EC2_METADATA_DISABLED: 'true',
};

/** The median time that a new Node process takes to load each bundle. The first is the DynamoDB client alone. */
export function measureLoadTimesMs(functions: string[], roundCount: number): Promise<number[]> {
  return withTempDirectory(async (directory) => {
    const outfile = join(directory, 'client.cjs');
    buildSync({
      stdin: { contents: BASELINE_SOURCE, resolveDir: packageRoot },
      bundle: true,
      platform: 'node',
      outfile,
    });
    const files = [
      outfile,
      ...functions.map((name) => join(buildBundle(`./functions/${name}.ts`, join(directory, name)), 'index.mjs')),
    ];
    const measureLoadMs = (file: string): number => {
      const args = ['--no-warnings', '--input-type=module', '--eval', LOAD_TIMER_SOURCE, pathToFileURL(file).href];
      return Number(execFileSync(process.execPath, args, { env }));
    };
    const times = createIndexRange(roundCount).map(() => files.map(measureLoadMs));
    return files.map((_, index) =>
      getPercentile(
        times.map((round) => round[index] as number),
        0.5,
      ),
    );
  });
}
