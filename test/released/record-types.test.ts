import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { decodeRecord } from '../../src/core/records/codec.ts';
import { listStoredRecords } from './read-fixture.ts';

const REPOSITORY_ROOT = join(import.meta.dirname, '../..');

/** One statement for each released record: its decoded value as a literal that must satisfy its current type. */
function generateTypeAssertions(): string[] {
  return listStoredRecords().map(
    (record) => `(${JSON.stringify(decodeRecord(record))}) satisfies Records['${record.currentKind}'];`,
  );
}

// The compiler reports an excess property for a stored field that is no longer read, and a missing one for a new required field.
test('every released record, once decoded, has the current type of its kind', () => {
  mkdirSync(join(REPOSITORY_ROOT, '.cache'), { recursive: true });
  using directory = mkdtempDisposableSync(join(REPOSITORY_ROOT, '.cache/record-types-'));
  const source = ["import type { Records } from '../../src/core/records/types.ts';", ...generateTypeAssertions()];
  const project = { extends: '../../tsconfig.json', compilerOptions: { noEmit: true }, include: ['records.ts'] };
  writeFileSync(join(directory.path, 'records.ts'), source.join('\n'));
  writeFileSync(join(directory.path, 'tsconfig.json'), JSON.stringify(project));

  const args = [join(REPOSITORY_ROOT, 'node_modules/typescript/bin/tsc'), '--project', directory.path];
  const { stdout, stderr, status } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  expect({ stdout, stderr, status }).toEqual({ stdout: '', stderr: '', status: 0 });
});
