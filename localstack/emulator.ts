import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { packageRoot } from '../src/util/package-root.ts';
import { createEmulatorEnvironment } from './environment.ts';
import { ensurePythonTool } from './python-tool.ts';

const MINISTACK_VERSION = '1.6.4';
const START_TIMEOUT_MS = 180_000;

export interface Emulator {
  description: string;
  /** Always on loopback. */
  endpoint: string;
  /** MiniStack runs each concurrent invocation in a process, and LocalStack in a container. */
  product: 'MiniStack' | 'LocalStack';
  /** Undefined for an emulator that was already running, which this process must not stop. */
  stop?(): Promise<void>;
}

/**
 * Returns the emulator that listens on `port`, or starts one: LocalStack if Docker is running, and otherwise MiniStack.
 */
export async function findOrStartEmulator(port: number, options: { docker: boolean }): Promise<Emulator> {
  const endpoint = getEndpointUrl(port);
  const product = await detectProduct(endpoint);
  if (product) return { description: 'the emulator that is already running', endpoint, product };
  return options.docker && isDockerRunning() ? startLocalStack(port) : startMiniStack(port);
}

async function startLocalStack(port: number): Promise<Emulator> {
  const runCompose = (...args: string[]): number | null =>
    spawnSync('docker', ['compose', '--file', join(packageRoot, 'localstack', 'compose.yaml'), ...args], {
      env: { ...process.env, PARLEY_EMULATOR_PORT: String(port) },
      stdio: ['ignore', 'inherit', 'inherit'],
    }).status;
  if (runCompose('up', '--detach') !== 0)
    throw new Error('Docker could not start LocalStack. --no-docker uses MiniStack.');
  const stop = async (): Promise<void> => void runCompose('down');
  const emulator = { description: 'LocalStack', product: 'LocalStack', endpoint: getEndpointUrl(port), stop } as const;
  return waitUntilHealthy(emulator, () => true, 'docker compose logs');
}

/** `environment` holds additional MiniStack settings. */
export async function startMiniStack(port: number, environment: NodeJS.ProcessEnv = {}): Promise<Required<Emulator>> {
  if (process.platform === 'win32') {
    // MiniStack passes file descriptors to its workers, which open them under /dev/fd.
    throw new Error('MiniStack cannot run Lambda functions on Windows. Run this command in WSL.');
  }
  const endpoint = getEndpointUrl(port);
  const command = ensurePythonTool('ministack', MINISTACK_VERSION);
  mkdirSync(join(packageRoot, '.cache'), { recursive: true });
  const logFile = join(packageRoot, '.cache', `ministack-${port}.log`);
  const log = openSync(logFile, 'w');
  const child = spawn(command, {
    // A separate process group, so that killing the group also stops its function workers.
    detached: true,
    stdio: ['ignore', log, log],
    env: {
      ...createEmulatorEnvironment(endpoint),
      // By default MiniStack listens on every interface.
      BIND_HOST: '127.0.0.1',
      GATEWAY_PORT: String(port),
      SFTP_ENABLED: '0',
      IOT_MTLS_ENABLED: '0',
      // Functions address a bucket as <bucket>.localhost.
      MINISTACK_HOST: 'localhost',
      ...environment,
    },
  });
  closeSync(log);
  await once(child, 'spawn');
  const exited = once(child, 'exit');

  // MiniStack persists no state, so it needs no graceful shutdown.
  const killProcessGroup = (): void => {
    try {
      process.kill(-(child.pid as number), 'SIGKILL');
    } catch {
      child.kill('SIGKILL');
    }
  };
  process.once('exit', killProcessGroup);
  const stop = async (): Promise<void> => {
    process.off('exit', killProcessGroup);
    killProcessGroup();
    await exited;
  };
  const isAlive = (): boolean => child.exitCode === null && child.signalCode === null;
  return waitUntilHealthy(
    { description: `MiniStack ${MINISTACK_VERSION}`, product: 'MiniStack', endpoint, stop },
    isAlive,
    logFile,
  );
}

async function waitUntilHealthy(
  emulator: Required<Emulator>,
  isAlive: () => boolean,
  log: string,
): Promise<Required<Emulator>> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (isAlive() && Date.now() < deadline) {
    if (await detectProduct(emulator.endpoint)) return emulator;
    await sleep(200);
  }
  await emulator.stop();
  throw new Error(`${emulator.description} did not start at ${emulator.endpoint}. Is the port free? See ${log}.`);
}

/** Both emulators serve LocalStack's health check, and only MiniStack serves its own. */
async function detectProduct(endpoint: string): Promise<Emulator['product'] | undefined> {
  if (!(await isHealthy(`${endpoint}/_localstack/health`))) return undefined;
  return (await isHealthy(`${endpoint}/_ministack/health`)) ? 'MiniStack' : 'LocalStack';
}

async function isHealthy(url: string): Promise<boolean> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
    return 'services' in ((await response.json()) as object);
  } catch {
    return false;
  }
}

function isDockerRunning(): boolean {
  return spawnSync('docker', ['info'], { stdio: 'ignore', timeout: 15_000 }).status === 0;
}

function getEndpointUrl(port: number): string {
  return `http://127.0.0.1:${port}`;
}
