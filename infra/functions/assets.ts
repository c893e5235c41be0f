import { join } from 'node:path';
import { packageRoot } from '../../src/util/package-root.ts';

export const functionNames = ['send', 'receive', 'admin', 'activate', 'clock', 'courier', 'installer'] as const;
export type FunctionName = (typeof functionNames)[number];

/** Returns the directory that holds the prebuilt code of the function `name`. */
export function getBundleDirectory(name: FunctionName | 'logging-role'): string {
  return join(packageRoot, 'dist', 'bundles', name);
}
