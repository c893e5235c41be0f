import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// These need Chromium, so they are kept out of `npm test`.
export default defineConfig({
  resolve: base.resolve,
  test: {
    include: ['test/browser/*.test.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    fileParallelism: false,
    expect: { poll: { timeout: 30_000 } },
  },
});
