import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { type AddressInfo, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import type { DynamoDBClient, DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import pRetry from 'p-retry';
import { createTimeouts } from '../../../adapters/aws-sdk/timeouts.ts';
import { createDynamoClient } from '../../../adapters/dynamodb/client.ts';

const DYNOXIDE_VERSION = '1.2.1';
const isPosix = (): boolean => process.platform !== 'win32';

/** A running dynoxide, the embedded DynamoDB. */
export interface Engine {
  url: string;
  pid: number;
  /** Resolves when the process has exited, for any reason. */
  exited: Promise<void>;
  /** Resolves once it has exited. */
  stop(): Promise<void>;
}

/** Starts the engine on a free loopback port. Without `file`, its data is kept in memory. */
export async function startEngine({ file }: { file?: string | undefined } = {}): Promise<Engine> {
  const command = [...getEngineCommand(), 'serve', ...(file ? [`--db-path=${file}`] : [])];
  // Another process can bind the port after `findFreeAddress` and before the engine does. The engine reports this only
  // in its output.
  const shouldRetry = ({ error }: { error: Error }): boolean => /in use/i.test(error.message);
  return pRetry(async () => launchEngine(command, await findFreeAddress()), { retries: 5, minTimeout: 0, shouldRetry });
}

/** An SDK client for the engine at `url`, which sends each call once. */
export function createEngineClient(url: string): DynamoDBClient {
  return createDynamoClient(getEngineClientConfig(url));
}

/** Overrides every setting that the SDK would take from the user's AWS profile or environment. */
export function getEngineClientConfig(url: string): DynamoDBClientConfig {
  return {
    endpoint: url,
    region: 'us-east-1',
    credentials: { accessKeyId: 'local', secretAccessKey: 'local' },
    // If omitted, these come from the user's profile: `auto` queries the metadata service, and the others reject a
    // custom endpoint.
    defaultsMode: 'standard',
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
    requestHandler: createTimeouts(30_000),
  };
}

function getEngineCommand(): string[] {
  if (process.platform !== 'linux' || process.arch !== 'x64') {
    return [...(isPosix() ? ['npx'] : [process.execPath, findNpxScript()]), '--yes', `dynoxide@${DYNOXIDE_VERSION}`];
  }
  try {
    return [join(dirname(createRequire(import.meta.url).resolve('@dynoxide/linux-x64/package.json')), 'dynoxide')];
  } catch (cause) {
    const remedy = 'Run "npm install --include=optional", or give an engine that is running with --dynamodb URL.';
    throw new Error(`The embedded DynamoDB engine, @dynoxide/linux-x64, is not installed. ${remedy}`, { cause });
  }
}

/** On Windows `npx` is a batch file, which `spawn` cannot run without a shell. This is the script that it runs. */
function findNpxScript(): string {
  const { npm_execpath: npmScript } = process.env;
  const directories = [npmScript && dirname(npmScript), join(dirname(process.execPath), 'node_modules', 'npm', 'bin')];
  const script = directories.flatMap((directory) => (directory ? join(directory, 'npx-cli.js') : [])).find(existsSync);
  if (script) return script;
  const remedy = 'Start Parley with npm or npx, run it in WSL, or give an engine that is running with --dynamodb URL.';
  throw new Error(
    `npm, which fetches the embedded DynamoDB engine, was not found beside ${process.execPath}. ${remedy}`,
  );
}

/**
 * The engine accepts requests from any web page that finds its address. On Linux all of 127/8 is loopback, so it
 * listens on a random address in that range, which is too large for a page to scan.
 */
async function findFreeAddress(): Promise<AddressInfo> {
  const randomAddress = `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
  const server = createServer().listen(0, process.platform === 'linux' ? randomAddress : '127.0.0.1');
  await once(server, 'listening');
  const address = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return address;
}

async function launchEngine([program = '', ...args]: string[], { address, port }: AddressInfo): Promise<Engine> {
  // A separate process group, so that Ctrl-C does not stop the engine before the host has finished its writes.
  const child = spawn(program, [...args, '--host', address, '--port', String(port)], {
    detached: isPosix(),
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  await once(child, 'spawn');
  const pid = child.pid as number;
  const watchdog = isPosix() ? spawnWatchdog(pid) : undefined;
  const exited = once(child, 'close').then(() => {});
  child.once('exit', () => watchdog?.kill());
  await waitUntilListening(child);

  async function stop(): Promise<void> {
    const isRunning = child.exitCode === null && child.signalCode === null;
    if (!isRunning) return;
    if (isPosix()) process.kill(-pid, 'SIGTERM');
    // Windows has no process group to signal, and the engine is a descendant of npx.
    else spawnSync('taskkill', ['/pid', String(pid), '/t', '/f'], { stdio: 'ignore' });
    // An unfinished request blocks the engine's shutdown. Killing it is safe, since acknowledged writes are already in
    // the file.
    const killTimer = setTimeout(() => watchdog?.stdin?.end(), 3000);
    await exited;
    clearTimeout(killTimer);
  }
  return { url: `http://${address}:${port}`, pid, exited, stop };
}

/**
 * Spawns a shell that kills the process group `pid` when its stdin closes, which happens however this process exits.
 */
function spawnWatchdog(pid: number): ChildProcess {
  const script = 'read -r _; kill -s KILL -- "-$0"';
  return spawn('/bin/sh', ['-c', script, String(pid)], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
}

function waitUntilListening(child: ChildProcess): Promise<void> {
  return new Promise((resolve, reject) => {
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        output = (output + text).slice(-2000);
        if (output.includes('listening on')) resolve();
      });
    }
    child.once('close', () => reject(new Error(`The embedded DynamoDB engine did not start: ${output.trim()}`)));
  });
}
