import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';
import { createSequencer } from '../projects.ts';

const IAM_TEST_FILE = 'test/stacks/iam.test.ts';
/** These three take longest, so they start first. The fourth worker runs the others in turn. */
const CONFORMANCE_FILE = /\/(conformance|two-stacks|collecting)\.test\.ts$/;

const createProject = (name: string, groupOrder: number, include: string[], exclude: string[] = []) => ({
  resolve: base.resolve,
  test: {
    name,
    include,
    exclude,
    sequence: { groupOrder },
    maxWorkers: 4,
    // For each file. One emulator serves them all, at a few hundred requests a second.
    maxConcurrency: 3,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});

export default defineConfig({
  resolve: base.resolve,
  test: {
    globalSetup: 'test/stacks/setup.ts',
    sequence: { sequencer: createSequencer(CONFORMANCE_FILE) },
    projects: [
      createProject('behaviour', 1, ['test/stacks/*.test.ts'], [IAM_TEST_FILE]),
      // Runs last, since it checks the calls that the other tests made.
      createProject('iam', 2, [IAM_TEST_FILE]),
    ],
  },
});
