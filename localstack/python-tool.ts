import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../src/util/package-root.ts';

/** Returns the path of the PyPI command `name`, which is installed into its own virtual environment on first use. */
export function ensurePythonTool(name: string, version: string): string {
  const venvDirectory = join(packageRoot, '.venv', `${name}-${version}`);
  const isWindows = process.platform === 'win32';
  const binDirectory = join(venvDirectory, isWindows ? 'Scripts' : 'bin');
  // Written last, so that an interrupted install is repeated.
  const markerFile = join(venvDirectory, 'installed');
  if (!existsSync(markerFile)) {
    console.error(`Installing ${name} ${version} in ${venvDirectory}`);
    runCommand(
      isWindows ? 'py' : 'python3',
      ['-m', 'venv', '--clear', venvDirectory],
      `${name} needs Python 3.15, with its venv module.`,
    );
    const installArguments = ['install', '--quiet', '--disable-pip-version-check', `${name}==${version}`];
    runCommand(join(binDirectory, 'pip'), installArguments, `pip could not install ${name}.`);
    writeFileSync(markerFile, '');
  }
  return join(binDirectory, name);
}

function runCommand(command: string, args: string[], failureMessage: string): void {
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 'inherit', 'inherit'] });
  if (status !== 0) throw new Error(failureMessage, { cause: error });
}
