// The engine's Windows code path, run on a POSIX system with scripts in place of npx-cli.js and taskkill.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { spawnProcess } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

const SCRIPT = `
  const { startEngine } = await import('./src/hosts/embedded/storage/engine.ts');
  Object.defineProperty(process, 'platform', { value: 'win32' });
  Object.defineProperty(process, 'execPath', { value: process.env.NODE_PATH_ON_WINDOWS });
  const engine = await startEngine({ file: 'my data.db' });
  await engine.stop();
  console.log('stopped', engine.pid);
`;

function runOnWindows(directory: string, environment: Record<string, string>) {
  const env = { PATH: directory, NODE_PATH_ON_WINDOWS: process.execPath, ...environment };
  return spawnProcess(process.execPath, ['--conditions=parley-source', '--input-type=module', '--eval', SCRIPT], {
    env,
  }).exited;
}

test('npx runs as a Node script, without a shell, and taskkill stops its process tree', async () => {
  const directory = createTempDirectory();
  const log = join(directory, 'calls');
  writeFileSync(
    join(directory, 'npx-cli.js'),
    `require('node:fs').writeFileSync(${JSON.stringify(log)}, process.argv.slice(2).join('|') + '\\n');
    console.log('listening on');
    setInterval(() => {}, 1000);`,
  );
  writeFileSync(join(directory, 'taskkill'), `#!/bin/sh\necho "$*" >> '${log}'\nkill "$2"\n`, { mode: 0o755 });

  const { code, output } = await runOnWindows(directory, { npm_execpath: join(directory, 'npm-cli.js') });
  expect(code, output).toBe(0);
  expect(readFileSync(log, 'utf8').trim().split('\n')).toEqual([
    expect.stringMatching(/^--yes\|dynoxide@[\d.]+\|serve\|--db-path=my data\.db\|--host\|127\.0\.0\.1\|--port\|\d+$/),
    `/pid ${/stopped (\d+)/.exec(output)[1]} /t /f`,
  ]);
});

test('without npm, the error names WSL', async () => {
  const directory = createTempDirectory();
  const { code, output } = await runOnWindows(directory, { NODE_PATH_ON_WINDOWS: join(directory, 'node.exe') });
  expect({ code, output }).toEqual({ code: 1, output: expect.stringMatching(/npm.* was not found beside .*WSL/) });
});
