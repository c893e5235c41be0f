import { execFileSync, type SpawnOptions, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { packageRoot } from '../src/util/package-root.ts';
import { createTempDirectory } from './temp-directory.ts';

export const hasCurl = spawnSync('curl', ['--version']).status === 0;

export function createTempFile(name: string, content: string): string {
  const file = join(createTempDirectory(), name);
  writeFileSync(file, content);
  return file;
}

/** Starts a program in a process group of its own, which is killed when the test ends. */
export function spawnProcess(program: string, args: string[], options?: SpawnOptions) {
  const child = spawn(program, args, {
    cwd: packageRoot,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
    ...options,
  });
  let output = '';
  let isRunning = true;
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', (text) => (output += text));
  const exited = once(child, 'close').then(([code]) => {
    isRunning = false;
    return { code, output };
  });
  /** Signals the whole process group, as a terminal does. */
  const sendSignal = (name: NodeJS.Signals) => {
    if (isRunning) process.kill(-(child.pid as number), name);
    return exited;
  };
  onTestFinished(async () => void (await sendSignal('SIGKILL')));

  async function waitForOutput(pattern: RegExp, timeoutMs = 50_000) {
    await vi.waitUntil(() => pattern.test(output) || !isRunning, { timeout: timeoutMs, interval: 20 }).catch(() => {});
    const match = pattern.exec(output);
    if (!match) throw new Error(`The process did not print ${pattern}. Its output was:\n${output}`);
    return match;
  }
  const waitForUrl = async (timeoutMs?: number) =>
    (await waitForOutput(/listening on (http:\/\/[\d.:]+)/, timeoutMs))[1];
  return { pid: child.pid, stdin: child.stdin, exited, sendSignal, waitForOutput, waitForUrl, getOutput: () => output };
}

export const spawnScript = (file: string, ...args: string[]) =>
  spawnProcess(process.execPath, ['--conditions=parley-source', file, ...args]);
export const spawnLocalHost = (...args: string[]) => spawnScript('src/cli/main.ts', 'local', '--port', '0', ...args);

/** Excludes zombies, which have exited but are not yet reaped. */
function listProcesses() {
  const lines = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=,comm='], { encoding: 'utf8' }).trim().split('\n');
  return lines
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , state = '']) => !state.startsWith('Z'))
    .map(([pid, parent, , name = '']) => ({ pid: Number(pid), parent: Number(parent), name }));
}

export const listChildProcesses = (pid: number) => listProcesses().filter(({ parent }) => parent === pid);
export const findEngineProcess = (pid: number) => listChildProcesses(pid).find(({ name }) => /dynoxide|npm/.test(name));
export const filterRunning = (candidates: { pid: number }[]) =>
  listProcesses().filter(({ pid }) => candidates.some((candidate) => candidate.pid === pid));
