import { defineConfig } from 'vitest/config';

// These install from the registry, so they are kept out of `npm test`.
export default defineConfig({
  test: { include: ['test/package/*.slow.ts'], testTimeout: 600_000, hookTimeout: 600_000, fileParallelism: false },
});
