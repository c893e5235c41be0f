import { expect } from 'vitest';
import { spawnProcess } from '../../test-support/processes.ts';

// The variables that `npm run` exports would point a nested npm at this checkout.
export const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package_|lifecycle_)/.test(name)),
);
export const INSTALL_ARGS = ['install', '--no-audit', '--no-fund', '--prefer-offline'];

export async function runCommand(cwd, program, ...args) {
  const { code, output } = await spawnProcess(program, args, { cwd, env }).exited;
  expect(code, output).toBe(0);
  return output;
}
