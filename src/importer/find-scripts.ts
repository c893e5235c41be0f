import { readdir, stat } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';

const collator = new Intl.Collator('en', { numeric: true });

/** Replaces each directory in `paths` with its `.sql` files, except those that `paths` also names. */
export async function findScripts(paths: string[]): Promise<string[]> {
  const explicitPaths = new Set(paths.map((path) => resolve(path)));
  const files: string[][] = [];
  for (const path of paths) {
    // `readScript` reports a path that does not exist.
    const stats = await stat(path).catch(() => undefined);
    files.push(
      stats?.isDirectory() ? (await listScripts(path)).filter((file) => !explicitPaths.has(resolve(file))) : [path],
    );
  }
  return files.flat();
}

/** Recursive, without hidden entries, and sorted so that `2.sql` precedes `10.sql`. */
async function listScripts(directory: string): Promise<string[]> {
  const entries = await readdir(directory, { recursive: true, withFileTypes: true });
  const paths = entries
    .filter((entry) => !entry.isDirectory() && /\.sql$/i.test(entry.name))
    .map(({ parentPath, name }) => relative(directory, join(parentPath, name)))
    .filter((path) => !path.split(sep).some((segment) => segment.startsWith('.')));
  if (paths.length === 0) throw new Error(`The directory ${directory} has no .sql file.`);
  return paths.sort(collator.compare).map((path) => join(directory, path));
}
