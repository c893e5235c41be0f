import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../src/util/package-root.ts';
import { spawnProcess } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { env, INSTALL_ARGS, runCommand } from './npm.ts';

const FAULT = `
    if (body.cents === 1300) throw new Error('Unlucky amount');`;

test('the tutorial: init, test, run, break the handler, diagnose it, fix it, synthesize', async () => {
  const cwd = join(createTempDirectory(), 'bank');
  await runCommand(packageRoot, 'node', 'scripts/build.js', '--if-stale');
  await runCommand(packageRoot, 'node', 'dist/src/cli/main.js', 'init', cwd);
  await runCommand(cwd, 'npm', ...INSTALL_ARGS);
  await runCommand(cwd, 'npm', 'test');
  await runCommand(cwd, 'npm', 'run', 'typecheck');

  let host;
  let url;
  async function restartHost() {
    await host?.sendSignal('SIGINT');
    host = spawnProcess('npm', ['start', '--', '--port', '0'], { cwd, env });
    url = await host.waitForUrl();
  }
  const getOutput = async (program, argumentText) =>
    (await spawnProcess(program, argumentText.split(' '), { cwd, env: { ...env, PARLEY_URL: url } }).exited).output;
  const runTeller = (argumentText) => getOutput('npm', `run teller -- ${argumentText}`);
  const runParley = (argumentText) => getOutput('node_modules/.bin/parley', argumentText);

  await restartHost();
  expect((await fetch(`${url}/console/main.js`)).status).toBe(200);
  expect(await runTeller('deposit alice 500')).toContain('Balance { cents: 500 }');
  expect(await runTeller('withdraw alice 900')).toContain('Refused');
  expect(await runTeller('deposit alice -5')).toContain('does not match its schema');

  const file = join(cwd, 'src/bank.ts');
  const originalSource = readFileSync(file, 'utf8');
  writeFileSync(file, originalSource.replace('Deposit({ body }, ctx) {', `$&${FAULT}`));
  await restartHost();
  expect(await runTeller('deposit alice 1300')).toContain('No reply yet');
  expect(await runTeller('deposit alice 100')).toContain('Balance { cents: 600 }');
  await expect.poll(() => runParley('why Bank'), { timeout: 60_000 }).toMatch(/backing off.*Unlucky amount/);

  writeFileSync(file, originalSource);
  await restartHost();
  await runParley('retry --queue Bank');
  await expect.poll(() => runParley('why Bank'), { timeout: 60_000 }).toContain('Queue Bank is empty.');
  expect(await runParley('peek Teller')).toContain('{"cents":1900}');
  await host.sendSignal('SIGINT');

  expect(await runCommand(cwd, 'npm', 'run', 'synth')).toContain('Synthesized Bank');
});
