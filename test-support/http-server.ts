import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/** Starts an HTTP server on a free loopback port. It is closed when the current test ends, if not before. */
export async function startHttpServer(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  async function close(): Promise<void> {
    if (!server.listening) return;
    server.closeAllConnections();
    await once(server.close(), 'close');
  }
  onTestFinished(close);
  const { port } = server.address() as AddressInfo;
  return { port, url: `http://127.0.0.1:${port}`, close };
}

/** Finds a port for a host whose URL is needed before it starts, or that restarts on the same URL. */
export async function findFreePort() {
  const { port, url, close } = await startHttpServer(() => {});
  await close();
  return { port, url };
}
