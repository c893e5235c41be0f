import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { register as registerRequire } from 'tsx/cjs/api';
import { register as registerImport } from 'tsx/esm/api';
import { isContract, isService } from '../../../catalog/define.ts';
import { isServed } from '../../../client/serve.ts';
import type { Activated, Application } from './application.ts';

/** Loads a TypeScript or JavaScript file, and finds the services and handlers among its exports, whatever their names. */
export async function loadApp(file: string): Promise<Application> {
  const stats = await stat(file).catch(() => undefined);
  if (!stats?.isFile()) throw new Error(`The app ${file} ${stats ? 'is not a file' : 'does not exist'}.`);
  registerImport();
  registerRequire();
  const exported = await import(pathToFileURL(resolve(file)).href).catch((cause) => {
    throw new Error(`The app ${file} did not load: ${formatLoadError(cause)}`, { cause });
  });

  const values = [...new Set(listExportedValues(exported))];
  const services = values.filter((value) => isService(value) || isContract(value));
  const handlers = values.filter((value) => isServed(value) || isActivated(value));
  if (services.length + handlers.length === 0) {
    throw new Error(`The app ${file} exports no service(...) and no serve(...) value.`);
  }
  return { services, handlers };
}

/** Flattens arrays and the default export, which holds the exports of a CommonJS file. */
function listExportedValues(exported: Record<string, unknown>): unknown[] {
  const defaultExport = exported.default;
  const isExportsObject =
    typeof defaultExport === 'object' &&
    defaultExport !== null &&
    !isService(defaultExport) &&
    !isContract(defaultExport);
  const namedExports = Object.values(exported).flat();
  // A default export of `{ handler }` with no activation option is a CommonJS exports object, not an `Activated` value.
  if (!isExportsObject || (isActivated(defaultExport) && !('__esModule' in defaultExport) && hasOptions(defaultExport)))
    return namedExports;
  return [
    ...namedExports.filter((value) => value !== defaultExport),
    ...listExportedValues(defaultExport as Record<string, unknown>),
  ];
}

function isActivated(value: unknown): value is Activated {
  return typeof value === 'object' && typeof (value as Activated | null)?.handler === 'function';
}

function hasOptions(value: Activated): boolean {
  return ['queue', 'mode', 'maxReaders', 'max', 'timeout', 'schedule'].some((option) => option in value);
}

/** The message and the frames of the user's own files. */
function formatLoadError(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const frames = (error.stack ?? '')
    .split('\n')
    .filter((line) => /^\s+at /.test(line) && !/node:|node_modules/.test(line));
  return [error.message, ...frames.slice(0, 3)].join('\n');
}
