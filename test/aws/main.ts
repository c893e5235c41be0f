// `npm run test:aws`: deploys temporary stacks to the user's account, tests them, and deletes them.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageRoot } from '../../src/util/package-root.ts';
import { type Account, getClientConfig } from '../stacks/account.ts';
import { deleteResources, listResources } from './cleanup.ts';
import { confirm, describeAccount, describeDeployment } from './confirmation.ts';
import { NAME_PREFIX, parseOptions } from './options.ts';
import { inspectAccount, readIdentity, resolveAccount } from './preflight.ts';
import type { TestRun } from './setup.ts';

const options = parseOptions();

/** The deploy runs in the child too. The CDK's toolkit cannot be aborted, and would go on creating stacks. */
async function deployAndTest(run: TestRun, signal: AbortSignal): Promise<boolean> {
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/aws/vitest.config.ts'];
  const env = { ...process.env, PARLEY_TEST_RUN: JSON.stringify(run) };
  const child = spawn(process.execPath, args, { cwd: packageRoot, env, stdio: ['ignore', 'inherit', 'inherit'] });
  signal.addEventListener('abort', () => child.kill('SIGKILL'));
  const [exitCode] = await once(child, 'exit');
  return exitCode === 0;
}

/** Returns whether every resource of the run was deleted. */
async function cleanUp(name: string, account: Account): Promise<boolean> {
  const accountFlags = [
    account.profile && `--profile ${account.profile}`,
    account.endpoint && `--endpoint ${account.endpoint}`,
  ];
  const command = ['npm run test:aws -- --delete', name, ...accountFlags].filter(Boolean).join(' ');
  console.log(`\nDeleting ${name}. If this process is killed, finish with: ${command}`);
  const { remaining, errors } = await deleteResources(name, getClientConfig(account));
  if (remaining?.length === 0) {
    console.log(`Nothing is left of ${name}.`);
    return true;
  }
  const lines = remaining ?? [`unknown: look for stacks, tables, buckets and log groups with ${name} in their names`];
  const indentLine = (line: string): string => `  ${line}`;
  const report = [
    `Deletion failed. Left in ${account.region}:`,
    ...lines.map(indentLine),
    'Errors:',
    ...errors.map(indentLine),
  ];
  console.error([...report, `To try again: ${command}`].join('\n'));
  return false;
}

async function deleteEarlierRun(name: string, account: Account): Promise<number> {
  const identity = await readIdentity(account);
  const resources = await listResources(name, getClientConfig(account));
  console.log(describeAccount(account, identity));
  console.log(
    resources.length > 0
      ? `This deletes:\n  ${resources.join('\n  ')}`
      : `Nothing of ${name} was found in this account and Region.`,
  );
  if (resources.length === 0) return 0;
  return (await confirm(options.yes)) && (await cleanUp(name, account)) ? 0 : 1;
}

async function runTests(account: Account): Promise<number> {
  const inspection = await inspectAccount(account, options.bootstrap);
  const name = NAME_PREFIX + randomBytes(4).toString('hex');
  using outdir = mkdtempDisposableSync(join(tmpdir(), 'parley-aws-'));
  // Imported after the preflight checks, because loading the CDK takes seconds.
  const { synthesizeTestStacks } = await import('../stacks/deployment.ts');
  const { directory, stacks } = synthesizeTestStacks(outdir.path, name, account);
  console.log(describeAccount(account, inspection.identity));
  console.log(describeDeployment(stacks, inspection));
  if (!(await confirm(options.yes))) return 1;

  // npm repeats a terminal's signal to its child, so a second signal must not stop the deletion.
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interruption.abort());
  // Writes fail once the terminal has closed.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  console.log(`\nDeploying ${name}. Ctrl-C stops the run and deletes it.`);
  const { needsBootstrap: bootstrap, limits } = inspection;
  const run = { name, account, directory, bootstrap, limits, topics: options.topic, sampleCount: options.samples };
  const hasPassed = await deployAndTest(run, interruption.signal).catch((error) => void console.error(error.message));
  const wasInterrupted = interruption.signal.aborted;
  const isClean = await cleanUp(name, account);
  if (wasInterrupted) return 130;
  console.log(
    hasPassed ? 'All tests passed.' : 'The run failed. The failed test or deploy step is above the deletion.',
  );
  return hasPassed && isClean ? 0 : 1;
}

try {
  if (!options.yes && !process.stdin.isTTY) {
    throw new Error('There is no terminal to confirm on, so nothing was changed. To run without one, add --yes.');
  }
  const account = await resolveAccount(options);
  process.exitCode = await (options.delete ? deleteEarlierRun(options.delete, account) : runTests(account));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
