// Installs the dependencies if any is missing or differs from the lockfile. This script imports none of them.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function validateNodeVersion() {
  const requiredVersion = readJson('package.json').engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(requiredVersion, 'en', { numeric: true }) >= 0) return;
  console.error(`Parley needs Node ${requiredVersion} or later, and this is ${process.versions.node}.`);
  process.exit(1);
}

function isInstalled() {
  // npm writes this last, so an interrupted install has none.
  if (!existsSync('node_modules/.package-lock.json')) return false;
  const installed = readJson('node_modules/.package-lock.json').packages;
  return Object.entries(readJson('package-lock.json').packages).every(
    ([path, { version, optional }]) =>
      path === '' || (installed[path] ? installed[path].version === version : optional),
  );
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
validateNodeVersion();

if (!isInstalled()) {
  console.error('Installing dependencies…');
  // `npm ci` begins by deleting node_modules, which something else may be using.
  const command = existsSync('node_modules') ? 'install --no-save' : 'ci';
  const flags = '--include=dev --include=optional --ignore-scripts --no-audit --no-fund --loglevel=error';
  process.exit(spawnSync(`npm ${command} ${flags}`, { stdio: 'inherit', shell: true }).status ?? 1);
}
