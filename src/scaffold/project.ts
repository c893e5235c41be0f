import { lstat, mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { packageRoot } from '../util/package-root.ts';
import { buildProjectManifest } from './manifest.ts';
import { getTarballName, packParley } from './pack.ts';

const TEMPLATE_FILES = [
  'README.md',
  'cdk.json',
  'src/app.ts',
  'src/bank.ts',
  'src/services.ts',
  'src/teller.ts',
  'stack.ts',
  'test/bank.test.ts',
  'tsconfig.json',
];

/** Not a template file, since npm omits a .gitignore from a package. */
const GITIGNORE_CONTENT = 'node_modules/\n.parley/\ncdk.out/\n';

/** Writes a new project and returns its file paths. If any of them already exists, it throws and writes nothing. */
export async function writeProject(directory: string): Promise<string[]> {
  const parleyManifest = JSON.parse(await readFile(join(packageRoot, 'package.json'), 'utf8'));
  const tarball = `vendor/${getTarballName(parleyManifest)}`;
  const manifest = buildProjectManifest(basename(resolve(directory)), parleyManifest, tarball);

  const files = new Map<string, string | Buffer>([
    ['.gitignore', GITIGNORE_CONTENT],
    ['package.json', `${JSON.stringify(manifest, null, 2)}\n`],
  ]);
  for (const path of TEMPLATE_FILES) files.set(path, await readFile(join(packageRoot, 'template', path)));
  await assertNoConflicts(directory, [...files.keys(), tarball]);
  files.set(tarball, await packParley(parleyManifest));

  for (const [path, content] of files) {
    await mkdir(dirname(join(directory, path)), { recursive: true });
    await writeFile(join(directory, path), content, { flag: 'wx' });
  }
  return [...files.keys()].sort();
}

async function assertNoConflicts(directory: string, paths: string[]): Promise<void> {
  const conflicts: string[] = [];
  for (const path of new Set(paths.map((relativePath) => join(directory, dirname(relativePath))))) {
    if ((await stat(path).catch(() => undefined))?.isDirectory() === false) conflicts.push(path);
  }
  for (const path of paths.map((relativePath) => join(directory, relativePath))) {
    if (await lstat(path).catch(() => undefined)) conflicts.push(path);
  }
  if (conflicts.length === 0) return;
  throw new Error(`Nothing was written, since it would overwrite ${conflicts.join(', ')}. Specify a new directory.`);
}
