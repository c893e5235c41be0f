import { once } from 'node:events';
import { createServer, type IncomingMessage, maxHeaderSize, type RequestListener, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { getRequestListener } from '@hono/node-server';
import { createProblemResponse, PROBLEM_CONTENT_TYPE, serializeProblem } from '../../../http/error-responses.ts';
import { ParleyError, quoteText } from '../../../protocol/errors.ts';
import { isLoopback } from '../../../util/loopback.ts';

const HOST = '127.0.0.1';
const CLOSE_GRACE_MS = 3000;

type App = { fetch(request: Request, env: object): Response | Promise<Response> };

export interface Listener {
  url: string;
  /** Requests wait until this is called, so the first response shows that the host is ready. */
  serve(app: App): void;
  /** Lets calls in progress finish, for a few seconds at most. */
  close(): Promise<void>;
}

export async function listenOnLoopback(port: number): Promise<Listener> {
  const { promise: ready, resolve: serve } = Promise.withResolvers<App>();
  const listener: RequestListener = getRequestListener(
    async (request, env) => rejectCrossOrigin(env.incoming as IncomingMessage) ?? (await ready).fetch(request, env),
    {
      // The host may share its process with the user's code, whose Request and Response must stay Node's own.
      overrideGlobalObjects: false,
      errorHandler: () =>
        createProblemResponse(
          new ParleyError('invalid_request', 'The path is not plain, or the Host header is not valid.'),
        ),
    },
  );
  // Longer than clients keep an idle connection, so that they close it and never write to a closed one.
  const server = createServer({ keepAliveTimeout: 65_000 }, listener).on('clientError', respondToParseError);
  await once(server.listen(port, HOST), 'listening').catch((cause) => {
    const reason = cause.code === 'EADDRINUSE' ? 'is in use' : `cannot be used (${cause.code})`;
    throw new Error(`Port ${port} ${reason}. Choose another, or 0 for any free one.`, { cause });
  });

  async function close(): Promise<void> {
    const closed = once(server.close(), 'close');
    const idleTimer = setInterval(() => server.closeIdleConnections(), 10);
    const forceCloseTimer = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
    serve({ fetch: () => createProblemResponse(new ParleyError('busy', 'The host did not start.')) });
    await closed;
    clearInterval(idleTimer);
    clearTimeout(forceCloseTimer);
  }
  return { url: `http://${HOST}:${(server.address() as AddressInfo).port}`, serve, close };
}

/** Responds with a problem document. Node's default response to a request that it cannot parse has no body. */
function respondToParseError(error: NodeJS.ErrnoException, socket: Duplex): void {
  const problem =
    error.code === 'HPE_HEADER_OVERFLOW'
      ? new ParleyError('limit_exceeded', `The URL and headers are past the limit of ${maxHeaderSize} bytes.`)
      : new ParleyError('invalid_request', `The request is not valid HTTP: ${error.message}.`);
  const text = serializeProblem(problem);
  const headerLines = [
    `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}`,
    `content-type: ${PROBLEM_CONTENT_TYPE}`,
    `content-length: ${Buffer.byteLength(text)}`,
    'connection: close',
  ];
  if (socket.writable) socket.write(`${headerLines.join('\r\n')}\r\n\r\n${text}`);
  socket.destroy();
}

/** Calls are unsigned, so no web page may make one: neither across origins nor through a name rebound to loopback. */
function rejectCrossOrigin({ headers: { host = '', origin } }: IncomingMessage): Response | undefined {
  const createForbiddenResponse = (detail: string): Response =>
    createProblemResponse(new ParleyError('forbidden', detail));
  if (!isLoopback(host.replace(/:\d+$/, ''))) {
    return createForbiddenResponse(
      `The embedded host accepts only localhost and 127.0.0.1, not the Host ${quoteText(host)}.`,
    );
  }
  if (origin !== undefined && origin !== `http://${host}`) {
    return createForbiddenResponse(`The embedded host takes no calls from pages at ${quoteText(origin)}.`);
  }
  return undefined;
}
