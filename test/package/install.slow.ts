import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import { packageRoot } from '../../src/util/package-root.ts';
import { spawnProcess } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { env, INSTALL_ARGS, runCommand } from './npm.ts';

const { devDependencies } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));

/** A git repository with a copy of the working tree, including uncommitted changes. */
let repository: string;
beforeAll(() => {
  repository = mkdtempSync(join(tmpdir(), 'parley-repository-'));
  const runGit = (cwd, command) => execFileSync('git', command.split(' '), { cwd, encoding: 'utf8' });
  for (const file of runGit(packageRoot, 'ls-files -z --cached --others --exclude-standard').split('\0')) {
    if (file && existsSync(join(packageRoot, file))) cpSync(join(packageRoot, file), join(repository, file));
  }
  runGit(repository, 'init --quiet');
  runGit(repository, 'add --all');
  runGit(
    repository,
    '-c user.name=test -c user.email=test@example.com commit --quiet --no-gpg-sign --no-verify -m test',
  );
});
afterAll(() => rmSync(repository, { recursive: true, force: true }));

async function cloneRepository() {
  const directory = createTempDirectory();
  await runCommand(directory, 'git', 'clone', '--quiet', repository, '.');
  return directory;
}

test('npm start runs the box office example on a fresh clone, and again with nothing to install or build', async () => {
  const cwd = await cloneRepository();
  for (const isFresh of [true, false]) {
    const startProcess = spawnProcess('npm', ['start', '--', '--port', '0'], { cwd, env });
    await startProcess.waitForOutput(/Ctrl-C/, 400_000);
    expect((await fetch(`${await startProcess.waitForUrl()}/openapi.json`)).status).toBe(200);
    expect([/Installing/, /Building/].map((step) => step.test(startProcess.getOutput()))).toEqual([isFresh, isFresh]);
    await startProcess.sendSignal('SIGINT');
  }
  expect(await runCommand(cwd, 'git', 'status', '--porcelain')).toBe('');
});

const sources = {
  async 'npm pack'() {
    const cwd = await cloneRepository();
    await runCommand(cwd, 'node', 'scripts/install.js');
    return join(cwd, (await runCommand(cwd, 'npm', 'pack', '--silent')).match(/parley-broker-\S+\.tgz/)[0]);
  },
  'a git URL': async () => `git+${pathToFileURL(repository)}`,
};

// One project uses ES modules. The other is CommonJS, as `npm init` and `cdk init` create it.
test.each([
  ['npm pack', 'module'],
  ['a git URL', 'commonjs'],
])('installed from %s into a %s project, it hosts an app and its construct synthesizes', async (source, type) => {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ name: 'user', private: true, type }));
  cpSync(join(packageRoot, 'test/embedded/counter-app.ts'), join(cwd, 'app.ts'));
  cpSync(join(packageRoot, 'test/package/user'), cwd, { recursive: true });
  await runCommand(cwd, 'npm', ...INSTALL_ARGS, await sources[source](), 'zod@4');
  expect(existsSync(join(cwd, 'node_modules/aws-cdk-lib'))).toBe(false);

  const host = spawnProcess('node_modules/.bin/parley', ['local', '--port', '0', '--app', 'app.ts'], { cwd, env });
  const { api } = createHttpClient({ url: await host.waitForUrl() });
  await api.transact('Caller', {
    actions: [{ begin: { to: 'Counter', targetGroup: 'g', messages: [{ body: '5' }] } }],
  });
  expect((await api.receive('Caller', { wait: 20 })).messages).toMatchObject([{ type: 'Total', body: '5' }]);
  expect((await host.sendSignal('SIGINT')).code).toBe(0);

  expect(await runCommand(cwd, 'node', '--import', 'tsx', 'kit.ts')).toContain('total 8');

  const tools = ['aws-cdk-lib', 'constructs', 'typescript', '@types/node'];
  await runCommand(cwd, 'npm', ...INSTALL_ARGS, ...tools.map((name) => `${name}@${devDependencies[name]}`));
  expect(await runCommand(cwd, 'node', '--import', 'tsx', 'stack.ts')).toContain('3 tables');
  await runCommand(cwd, 'node_modules/.bin/tsc', '--project', 'tsconfig.json');
});
