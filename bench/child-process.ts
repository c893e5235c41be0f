import { fork } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { createBirpc } from 'birpc';
import { build, type Plugin } from 'esbuild';
import { packageRoot } from '../src/util/package-root.ts';

/** The exported functions of a module that runs in a child process. */
export type Remote<Module> = {
  [Name in keyof Module]: Module[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

export interface ChildProcessOptions {
  /** The directory whose `node_modules` the module imports from. Default: the repository's root. */
  packageDirectory?: string;
}

/** Starts a child process, passes its module's exports to `use`, and stops the process when `use` settles. */
export type ChildProcessRunner<Module> = <Result>(use: (remote: Remote<Module>) => Promise<Result>) => Promise<Result>;

const NO_TIMEOUT = -1;

const buildEntrySource = (modulePath: string): string => `
  import { createBirpc } from 'birpc';
  import * as module from ${JSON.stringify(modulePath)};
  process.on('disconnect', () => process.exit());
  createBirpc(module, {
    post: (message) => process.send(message),
    on: (listener) => process.on('message', listener),
  });`;

/** Keeps each bundled file's `import.meta.url` pointing at its source. */
const sourceUrlPlugin: Plugin = {
  name: 'source-url',
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replaceAll('import.meta.url', JSON.stringify(pathToFileURL(path))),
      loader: 'ts',
    })),
};

/** By module file. */
const bundlePaths = new Map<string, Promise<string>>();

const toFileStem = (file: string): string => file.replace(/\W/g, '-');

/** A bundle needs no loader, which would slow a timed run, and its lazy imports do no I/O, as a virtual clock requires. */
async function bundleModule(file: string, packageDirectory: string): Promise<string> {
  const { outputFiles } = await build({
    stdin: { contents: buildEntrySource(join(packageRoot, 'bench', file)), resolveDir: packageRoot },
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    write: false,
    plugins: [sourceUrlPlugin],
  });
  const text = outputFiles[0]?.text ?? '';
  const cacheDirectory = join(packageDirectory, '.cache', 'bench');
  const hash = createHash('sha1').update(text).digest('hex').slice(0, 8);
  const path = join(cacheDirectory, `${toFileStem(file)}-${hash}.mjs`);
  await mkdir(cacheDirectory, { recursive: true });
  await writeFile(`${path}.${process.pid}`, text);
  await rename(`${path}.${process.pid}`, path);
  return path;
}

function getProfilingFlags(file: string): string[] {
  const directory = process.env.BENCH_PROFILES;
  if (!directory) return [];
  return ['--cpu-prof', `--cpu-prof-dir=${directory}`, `--cpu-prof-name=${toFileStem(file)}.cpuprofile`];
}

/** `file` is relative to `bench/`. Each run has a new process, so that it inherits no heap or JIT state from another. */
export function createChildProcessRunner<Module>(
  file: string,
  { packageDirectory = packageRoot }: ChildProcessOptions = {},
): ChildProcessRunner<Module> {
  return async (use) => {
    const bundlePath = bundlePaths.get(file) ?? bundleModule(file, packageDirectory);
    bundlePaths.set(file, bundlePath);
    const child = fork(await bundlePath, { execArgv: getProfilingFlags(file), serialization: 'advanced' });
    const exited = once(child, 'exit');
    const rpc = createBirpc(
      {},
      { post: (message) => child.send(message), on: (listener) => child.on('message', listener), timeout: NO_TIMEOUT },
    );
    child.on('exit', (code, signal) => rpc.$close(new Error(`The process of ${file} exited with ${signal ?? code}.`)));
    try {
      return await use(rpc as Remote<Module>);
    } finally {
      if (child.connected) child.disconnect();
      await exited;
    }
  };
}
