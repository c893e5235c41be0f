import { once } from 'node:events';
import { Agent, createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface ProxyExchange {
  incoming: IncomingMessage;
  body: Buffer;
  outgoing: ServerResponse;
  /** Sends the request upstream with `path` unchanged, and streams the response back. `onData` sees its chunks. */
  forward(path: string, onData?: (chunk: Buffer) => void): void;
}

/**
 * A loopback server in front of `upstream`. `handleRequest` either forwards each request or responds to it. The caller
 * disposes of it, so it can be used in a global setup.
 */
export async function startStreamingProxy(upstream: string, handleRequest: (exchange: ProxyExchange) => unknown) {
  const agent = new Agent({ keepAlive: true, timeout: 30_000 });
  const { hostname, port } = new URL(upstream);
  const server = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const forward: ProxyExchange['forward'] = (path, onData) => {
      const { host: _host, expect: _expect, connection: _connection, ...headers } = incoming.headers;
      const forwarded = request({ hostname, port, path, method: incoming.method, headers, agent }, (response) => {
        if (onData) response.on('data', onData);
        response.pipe(outgoing.writeHead(response.statusCode, response.headers));
      });
      forwarded.on('error', () => outgoing.destroy()).end(body);
    };
    try {
      await handleRequest({ incoming, body, outgoing, forward });
    } catch (error) {
      outgoing.writeHead(500).end(String(error));
      throw error;
    }
  });
  // Closing an idle connection could race with a client that is just using it again.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    [Symbol.dispose]() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
