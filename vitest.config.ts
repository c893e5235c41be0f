import {
  buildConfig,
  DATABASE_FILES,
  listTestFiles,
  memoryStoreFiles,
  needsIsolation,
  SLOW_FILES,
} from './test/projects.ts';

const excluded = ['test/stacks', 'test/browser', SLOW_FILES, ...DATABASE_FILES, ...memoryStoreFiles];
const otherFiles = listTestFiles('{test,examples,template}', excluded);

// Files that share a worker load and optimize each module only once.
export default buildConfig([
  { name: 'database', include: DATABASE_FILES, setupFiles: 'test-support/reuse-database.ts' },
  { name: 'memory', include: memoryStoreFiles, isolate: false, setupFiles: 'test-support/use-memory-storage.ts' },
  { name: 'shared', include: otherFiles.filter((file) => !needsIsolation(file)), isolate: false },
  { name: 'isolated', include: otherFiles.filter(needsIsolation) },
]);
