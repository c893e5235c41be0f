import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../src/util/package-root.ts';
import { spawnScript } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

const runInit = (directory) => spawnScript('src/cli/main.ts', 'init', directory).exited;
const listFiles = (directory) =>
  readdirSync(directory, { recursive: true }).filter((path) => statSync(join(directory, path)).isFile());

test('init writes the whole template, and depends on a packed copy of the running Parley', async () => {
  const directory = join(createTempDirectory(), 'new', 'My Bank!');
  expect(await runInit(directory)).toMatchObject({ code: 0, output: expect.stringContaining('npm install') });
  expect(listFiles(directory)).toEqual(
    expect.arrayContaining([...listFiles(join(packageRoot, 'template')), '.gitignore']),
  );

  const { name, dependencies, devDependencies } = JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
  expect(name).toBe('my-bank');
  expect(Object.keys(devDependencies)).toHaveLength(7);
  const [, tarball] = /^file:(vendor\/.+)/.exec(dependencies['parley-broker']);
  const packed = execFileSync('tar', ['-tzf', join(directory, tarball)], { encoding: 'utf8' }).split('\n');
  for (const path of [
    'dist/src/index.js',
    'dist/console/main.js',
    'dist/bundles/send/index.mjs',
    'template/stack.ts',
  ]) {
    expect(packed).toContain(`package/${path}`);
  }
});

test.each(['package.json', 'test/bank.test.ts', 'src'])('init writes nothing if %s exists', async (path) => {
  const directory = createTempDirectory();
  mkdirSync(dirname(join(directory, path)), { recursive: true });
  writeFileSync(join(directory, path), 'mine');

  expect(await runInit(directory)).toMatchObject({
    code: 1,
    output: expect.stringContaining(`overwrite ${join(directory, path)}.`),
  });
  expect(listFiles(directory)).toEqual([path]);
  expect(readFileSync(join(directory, path), 'utf8')).toBe('mine');
});
