import { startHttpServer } from './http-server.ts';

export interface ProxiedCall {
  path: string;
  /** Sends the request to the broker. Returns a function that sends the broker's response to the client. */
  forward(): Promise<{ status: number; respond(): void }>;
  /** Closes the client's connection without a response. */
  disconnect(): void;
}

export const passThrough = async ({ forward }: ProxiedCall) => (await forward()).respond();

/** An HTTP proxy in front of an embedded host, which can delay or drop requests and responses. Returns its URL. */
export async function startProxy(url: string, intercept: (call: ProxiedCall) => unknown): Promise<string> {
  const server = await startHttpServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const { host: _, connection: __, ...headers } = request.headers as Record<string, string>;
    async function forward() {
      const upstream = await fetch(url + request.url, {
        method: request.method,
        headers,
        body: body.length ? body : undefined,
      });
      const text = await upstream.text();
      return { status: upstream.status, respond: () => void response.writeHead(upstream.status).end(text) };
    }
    const disconnect = () => void response.destroy();
    await Promise.try(intercept, { path: request.url ?? '', forward, disconnect }).catch(disconnect);
  });
  return server.url;
}
