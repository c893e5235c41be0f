import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('one contract types both sides, and each misuse in types.check.ts is a compile error', () => {
  const tsc = ['node_modules/typescript/bin/tsc', '--project', 'test/client'];
  const { stdout, status } = spawnSync(process.execPath, tsc, { encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});
