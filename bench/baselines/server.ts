import { type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import pRetry from 'p-retry';

export const HOST = '127.0.0.1';

export async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export function retryUntilReady<T>(attempt: () => Promise<T>): Promise<T> {
  return pRetry(attempt, { retries: 300, factor: 1, minTimeout: 100 });
}

/** Runs a server until `use` settles. `options.killSignal` should stop it immediately, since its data is discarded. */
export async function withServerProcess<T>(
  [program = '', ...args]: string[],
  options: SpawnOptions,
  use: () => Promise<T>,
): Promise<T> {
  const server = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  let logTail = '';
  const appendLog = (text: Buffer): void => {
    logTail = (logTail + text).slice(-2000);
  };
  for (const stream of [server.stdout, server.stderr]) stream?.on('data', appendLog);
  const exited = once(server, 'exit');
  const stop = (): boolean => server.kill(options.killSignal);
  process.once('exit', stop);
  try {
    return await Promise.race([use(), exited.then(() => Promise.reject(new Error(`${program} exited: ${logTail}`)))]);
  } finally {
    stop();
    await exited;
  }
}
