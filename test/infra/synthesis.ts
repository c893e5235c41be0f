import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { afterAll } from 'vitest';

/** Creates an output directory that the tests of one file share. It is removed after the last of them. */
export function createSharedOutputDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'parley-synth-'));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Creates an app that does not copy its assets to `outdir`, for tests that read only templates. */
export function createTestApp(outdir: string): App {
  const context = { 'aws:cdk:disable-asset-staging': true, '@aws-cdk/core:defaultCrossStackReferences': 'strong' };
  return new App({ outdir, context });
}

/** Returns the templates by stack name. Throws on a dependency cycle, for which `app.synth()` may only warn. */
export function synthesizeTemplates(app: App): Record<string, any> {
  const stacks = app.node.children.filter(Stack.isStack);
  return Object.fromEntries(stacks.map((stack) => [stack.stackName, Template.fromStack(stack).toJSON()]));
}
