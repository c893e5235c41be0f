// Builds dist/: the library and its types, the console and the Lambda bundles. With --if-stale, only if a source changed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SOURCES = [
  'src',
  'infra',
  'functions',
  'scripts/build.js',
  'scripts/build-console.js',
  'package-lock.json',
  'tsconfig.json',
  'tsconfig.build.json',
];
const HASH_FILE = 'dist/.sources';

function listFiles(path) {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path)
    .sort()
    .flatMap((name) => listFiles(join(path, name)));
}

function hashSources() {
  const hash = createHash('sha256');
  for (const file of SOURCES.filter(existsSync).flatMap(listFiles)) hash.update(`${file}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

function runNode(...args) {
  // Standard output is left to `npm pack`, which prints the tarball's name there.
  const { status } = spawnSync(process.execPath, args, { stdio: ['ignore', process.stderr, process.stderr] });
  if (status !== 0) process.exit(status ?? 1);
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const sourceHash = hashSources();
const isUpToDate = existsSync(HASH_FILE) && readFileSync(HASH_FILE, 'utf8') === sourceHash;

if (!isUpToDate || !process.argv.includes('--if-stale')) {
  console.error('Building…');
  rmSync('dist', { recursive: true, force: true });
  runNode('node_modules/typescript/bin/tsc', '--project', 'tsconfig.build.json');
  chmodSync('dist/src/cli/main.js', 0o755);
  runNode('scripts/build-console.js');
  runNode('infra/functions/bundle.ts');
  writeFileSync(HASH_FILE, sourceHash);
}
