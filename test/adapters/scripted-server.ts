import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { startHttpServer } from '../../test-support/http-server.ts';

export type Responder = (response: ServerResponse, body: string, request: IncomingMessage) => void;

/** Produces AWS responses that no emulator does. Each request gets the next responder, and the last one repeats. */
export async function startScriptedServer(...responders: Responder[]) {
  const bodies: string[] = [];
  const { url } = await startHttpServer(async (request, response) => {
    const body = await text(request);
    bodies.push(body);
    responders[Math.min(bodies.length, responders.length) - 1](response, body, request);
  });
  return { url, bodies };
}

export const createLocalConfig = (endpoint: string) => ({
  endpoint,
  region: 'us-east-1',
  credentials: { accessKeyId: 'local', secretAccessKey: 'local' },
  defaultsMode: 'standard' as const,
});
