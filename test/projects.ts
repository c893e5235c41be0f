import { globSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import type { TestProjectInlineConfiguration, ViteUserConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const root = join(import.meta.dirname, '..');

const resolve = {
  alias: {
    'parley-broker/direct': join(root, 'src/direct.ts'),
    'parley-broker/testing': join(root, 'src/testing.ts'),
    'parley-broker/cdk': join(root, 'infra/index.ts'),
    'parley-broker': join(root, 'src/index.ts'),
  },
};

/** These scan the database or connect to it, so they cannot run on the memory store. */
export const DATABASE_FILES = [
  'test/admin/erase.test.ts',
  'test/cli/tail.test.ts',
  'test/client/connect.test.ts',
  'test/conformance/embedded-direct.test.ts',
  'test/faults/{blocked-conversations,leaks}.test.ts',
];
/** Only `npm run test:thorough` runs these. */
export const SLOW_FILES = '**/*.slow.test.ts';
const LONGEST_FILES = /\/test\/(conformance|simulation|cost)\//;

export function listTestFiles(directories: string, exclude: string[] = []): string[] {
  const files = globSync(`${directories}/**/*.test.ts`, { cwd: root, exclude: ['**/node_modules', ...exclude] });
  return files.map((file) => file.replaceAll('\\', '/'));
}

/** Whether `file` changes modules or globals, and so cannot share a worker with other files. */
export const needsIsolation = (file: string): boolean =>
  /\bvi\.(mock|stubEnv|useFakeTimers)\(/.test(readFileSync(join(root, file), 'utf8'));

/** `npm test` runs these on the memory store, and `npm run test:thorough` on the real database. */
export const memoryStoreFiles = listTestFiles('test/{admin,cli,client,conformance,faults,routes}', [
  SLOW_FILES,
  ...DATABASE_FILES,
]).filter((file) => !needsIsolation(file));

/** Starts the files that match `longestFiles` first, so that no worker is idle at the end. */
export function createSequencer(longestFiles: RegExp): typeof BaseSequencer {
  const getRank = ({ moduleId }: TestSpecification): number => (longestFiles.test(moduleId) ? 0 : 1);
  return class extends BaseSequencer {
    override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
      return (await super.sort(files)).toSorted((a, b) => getRank(a) - getRank(b));
    }
  };
}

export function buildConfig(projects: TestProjectInlineConfiguration['test'][]): ViteUserConfig {
  const defaults = {
    // The child processes that tests start reuse their compiled modules.
    env: { NODE_COMPILE_CACHE: join(root, '.cache/node') },
    // Tests spend part of their time waiting for other processes.
    maxWorkers: availableParallelism() + 1,
    testTimeout: 60_000,
    hookTimeout: 120_000,
  };
  return {
    root,
    resolve,
    test: {
      sequence: { sequencer: createSequencer(LONGEST_FILES) },
      projects: projects.map((test) => ({ resolve, test: { ...defaults, ...test } })),
    },
  };
}
