import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** Creates an empty directory that is removed when the current test ends, and returns its path. */
export function createTempDirectory(): string {
  const { path, remove } = mkdtempDisposableSync(join(tmpdir(), 'parley-test-'));
  onTestFinished(() => remove());
  return path;
}
