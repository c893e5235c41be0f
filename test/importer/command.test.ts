import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { readScript } from '../../src/importer/read-script.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { getFixturePath } from './helpers.ts';

const main = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url));

function writeTempFile(name, content) {
  const path = join(createTempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

const runImport = (...args) =>
  new Promise((resolve) => {
    execFile(process.execPath, ['--conditions=parley-source', main, 'import', ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });

test('the catalog is written to standard output, and the report to standard error', async () => {
  const { code, stdout, stderr } = await runImport(getFixturePath('claims.sql'));
  expect(code).toBe(0);
  expect(stdout).toBe(readFileSync(getFixturePath('claims.yaml'), 'utf8'));
  expect(stderr.replace(getFixturePath('claims.sql'), 'claims.sql')).toBe(
    readFileSync(getFixturePath('claims.txt'), 'utf8'),
  );
});

test('--json, and -v before or after the files', async () => {
  const { stdout } = await runImport(
    '-v',
    'a=x',
    writeTempFile('v.sql', 'CREATE QUEUE $(A)_$(B)'),
    '-v',
    'B=y',
    '--json',
  );
  expect(JSON.parse(stdout)).toEqual({ queues: { x_y: {} } });
});

test.each([
  [
    'a statement that cannot be parsed',
    () => writeTempFile('bad.sql', 'CREATE QUEUE A\nCREATE QUEUE B WITH'),
    'bad.sql:2: Expected',
  ],
  ['a script with no broker object', () => writeTempFile('none.sql', 'SELECT 1'), 'define no message type'],
  ['a missing file', () => join(createTempDirectory(), 'absent.sql'), 'Cannot read'],
])('%s fails, and prints no catalog', async (_, file, message) => {
  expect(await runImport(file())).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
});

const text = 'CREATE MESSAGE TYPE [Commandé 注文]\r\n';
test.each([
  ['UTF-8', Buffer.from(text)],
  ['UTF-8 with a BOM', Buffer.from(`\ufeff${text}`)],
  ['UTF-16LE', Buffer.from(`\ufeff${text}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
])('%s is read', async (_, bytes) => {
  expect((await readScript(writeTempFile('encoded.sql', bytes))).text).toBe(text);
});
