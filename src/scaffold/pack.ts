import { exec } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdtempDisposable, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packageRoot } from '../util/package-root.ts';
import type { ParleyManifest } from './manifest.ts';

export const getTarballName = ({ name, version }: ParleyManifest): string => `${name}-${version}.tgz`;

/**
 * Packs the running copy of Parley as a tarball. A link to it would break if it moved, and would make a stack load two
 * copies of the CDK.
 */
export async function packParley(parleyManifest: ParleyManifest): Promise<Buffer> {
  // The build writes this last.
  if (!existsSync(join(packageRoot, 'dist', '.sources'))) {
    throw new Error(`This copy of Parley is not built. Run "npm run build" in ${packageRoot}.`);
  }
  // Packed from a copy without scripts, since npm would run `prepare`, which an installed package cannot.
  const { scripts: _, ...manifest } = parleyManifest;
  await using stagingDirectory = await mkdtempDisposable(join(tmpdir(), 'parley-pack-'));
  const cwd = stagingDirectory.path;
  await writeFile(join(cwd, 'package.json'), JSON.stringify(manifest, null, 2));
  for (const path of [...manifest.files, 'LICENSE']) {
    await cp(join(packageRoot, path), join(cwd, path), { recursive: true });
  }
  await promisify(exec)('npm pack --loglevel=error --pack-destination=.', { cwd });
  return await readFile(join(cwd, getTarballName(parleyManifest)));
}
