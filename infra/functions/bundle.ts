import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BuildOptions, buildSync } from 'esbuild';
import { packageRoot } from '../../src/util/package-root.ts';
import { functionNames, getBundleDirectory } from './assets.ts';

/**
 * Bundles `entry` as `index.mjs` in `directory`. Each dynamic import becomes a chunk that a cold start does not load.
 */
export function buildBundle(entry: string, directory: string, overrides: BuildOptions = {}): string {
  rmSync(directory, { recursive: true, force: true });
  buildSync({
    absWorkingDir: packageRoot,
    entryPoints: { index: entry },
    outdir: directory,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    target: 'node26',
    // The SDK's CommonJS build cannot be tree-shaken.
    mainFields: ['module', 'main'],
    banner: { js: "import{createRequire as _require}from'node:module';const require=_require(import.meta.url);" },
    logLevel: 'warning',
    ...overrides,
  });
  return directory;
}

export function bundleFunctions(): void {
  for (const name of functionNames) buildBundle(`./functions/${name}.ts`, getBundleDirectory(name));
  // CDK's CustomResourceProvider loads `index.js` with `require`.
  const commonJsOptions: BuildOptions = { format: 'cjs', splitting: false, outExtension: {}, banner: {} };
  buildBundle('./functions/logging-role.ts', getBundleDirectory('logging-role'), commonJsOptions);
}

/** Bundles an example's function during synthesis. `entry` is relative to the package root. */
export function bundleExampleFunction(entry: string, outputDirectory: string): string {
  return buildBundle(`./${entry}`, join(outputDirectory, 'bundles', entry.replace(/\W/g, '-')));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) bundleFunctions();
