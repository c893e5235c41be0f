import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

export type Release = Awaited<ReturnType<typeof loadRelease>>;

// Untyped, because the release's internal members have other names than those of the current source.
export type ReleasedHost = any;
export type ReleasedBroker = any;
export type ReleasedPorts = any;

/** Imports the broker from the source files in `checkoutDirectory`, which must have no modified tracked file. */
export async function loadRelease(checkoutDirectory: string) {
  const runGit = (...args: string[]) => execFileSync('git', args, { cwd: checkoutDirectory, encoding: 'utf8' }).trim();
  if (runGit('status', '--porcelain', '--untracked-files=no') !== '') {
    throw new Error(`The checkout ${checkoutDirectory} has modified tracked files.`);
  }
  const importSource = (path: string) => import(pathToFileURL(join(checkoutDirectory, 'src', path)).href);
  const recordsSource = readFileSync(join(checkoutDirectory, 'src/core/records.ts'), 'utf8');
  const recordsInterface = /interface Records \{([^}]*)\}/.exec(recordsSource)?.[1];
  if (!recordsInterface) throw new Error('src/core/records.ts does not declare the interface Records.');

  return {
    commit: runGit('rev-parse', 'HEAD'),
    recordKinds: recordsInterface.match(/\w+(?=:)/g) as string[],
    format: (await importSource('core/records.ts')).FORMAT as number,
    startHost: (await importSource('local/host.ts')).startHost,
    drivenClock: (await importSource('local/clock.ts')).drivenClock,
    runUntil: (await importSource('local/test-kit.ts')).runUntil,
    createBroker: (await importSource('broker/broker.ts')).createBroker,
    restored: (await importSource('broker/restore/restore.ts')).restored,
    openApiDocument: (await importSource('api/openapi.ts')).openApiDocument,
    Broker: (await importSource('../infra/index.ts')).Broker,
    cdk: createRequire(join(checkoutDirectory, 'package.json'))('aws-cdk-lib'),
  };
}
