import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import * as z from 'zod';
import { createProblemResponse } from '../http/error-responses.ts';
import type { AdminApi } from '../protocol/admin-api.ts';
import { isProblem, ParleyError, quoteText } from '../protocol/errors.ts';
import { validateJson } from '../protocol/exact-json.ts';
import { parseInput } from '../protocol/validate.ts';
import { packageRoot } from '../util/package-root.ts';
import { CONSOLE_METHODS, CONSOLE_PATH, type ConsoleInfo } from './api.ts';
import { requireConsolePage, securityHeaders } from './security.ts';

export interface ConsoleOptions {
  admin: AdminApi;
  about: ConsoleInfo;
  /**
   * The bearer token that each request must carry. Omitted only if the API on the same listener is also
   * unauthenticated.
   */
  token?: string;
}

const MAX_REQUEST_BYTES = 64 * 1024;
const NO_STORE = { 'cache-control': 'no-store' };
const argumentsSchema = z.array(z.unknown()).max(3);

const STATIC_FILES = [
  { path: '', name: 'index.html', type: 'text/html' },
  { path: '/main.js', name: 'main.js', type: 'text/javascript' },
  { path: '/main.css', name: 'main.css', type: 'text/css' },
  { path: '/icon.svg', name: 'icon.svg', type: 'image/svg+xml' },
];

/** Serves the console's page and its API. Use it with `listenOnLoopback`, which checks Host and Origin. */
export function createConsoleApp({ admin, about, token }: ConsoleOptions): Hono {
  const app = new Hono();
  for (const path of ['/', `${CONSOLE_PATH}/`]) app.get(path, (c) => c.redirect(CONSOLE_PATH));

  for (const { path, name, type } of STATIC_FILES) {
    app.get(CONSOLE_PATH + path, securityHeaders, async (c) => {
      const text = await readFile(join(packageRoot, 'dist', 'console', name), 'utf8');
      return c.body(text, 200, { 'content-type': `${type}; charset=utf-8`, ...NO_STORE });
    });
  }

  const tooLargeError = new ParleyError(
    'limit_exceeded',
    `The body of a console request is limited to ${MAX_REQUEST_BYTES} bytes.`,
  );
  const limitBodySize = bodyLimit({ maxSize: MAX_REQUEST_BYTES, onError: () => createProblemResponse(tooLargeError) });

  // Bodies and state are sent as strings of JSON text, so that the page's parser does not round their numbers.
  app.post(`${CONSOLE_PATH}/calls/:name`, securityHeaders, requireConsolePage(token), limitBodySize, async (c) => {
    const requestedName = c.req.param('name');
    if (requestedName === 'about') return c.json(about, 200, NO_STORE);
    const name = CONSOLE_METHODS.find((method) => method === requestedName);
    if (!name) throw new ParleyError('unknown_route', `The console has no method ${quoteText(requestedName)}.`);
    const args = parseInput(argumentsSchema, validateJson(await c.req.text(), 'The call'), 'call');
    return c.json((await Reflect.apply(admin[name], admin, args)) ?? {}, 200, NO_STORE);
  });

  // The client is the operator, who needs the cause of an internal error, such as expired credentials.
  app.onError((error) => createProblemResponse(isProblem(error) ? error : new ParleyError('internal', error.message)));
  return app;
}
