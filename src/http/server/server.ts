import { type Context, Hono } from 'hono';
import type { BrokerEvent } from '../../ports/events.ts';
import type { AdminApi } from '../../protocol/admin-api.ts';
import type { BrokerApi } from '../../protocol/broker-api.ts';
import { isProblem, ParleyError, quoteText } from '../../protocol/errors.ts';
import { reportInternalError } from '../../protocol/internal-error.ts';
import type { PeerApi } from '../../protocol/peer-api.ts';
import { createProblemResponse } from '../error-responses.ts';
import { withRollbackOnAbort } from '../release-on-abort.ts';
import { adminRoutes } from '../routes/admin-routes.ts';
import { brokerRoutes } from '../routes/broker-routes.ts';
import { getOpenApiDocument } from '../routes/openapi.ts';
import { peerRoutes } from '../routes/peer-routes.ts';
import { type ApiPart, getApiPart, PATH_PARAMETER, type Route } from '../routes/route.ts';
import { createShorthandMethods, shorthandRoutes } from '../routes/shorthands.ts';
import { serializeResponse } from '../serialization.ts';
import { assertPlainPath, readArguments } from './parse-request.ts';

export interface AppOptions {
  broker: { api: BrokerApi; admin: AdminApi; peerApi?: PeerApi };
  /** Default: all of them. Each also serves `/openapi.json`. */
  parts?: ApiPart[];
  /** Receives errors that are not a `ParleyError`. Default: `console.error`. */
  report?(event: BrokerEvent): void;
  /** Adds middleware or routes ahead of the API's own. */
  configure?(app: Hono): void;
}

type Handler = (c: Context) => Response | Promise<Response>;

const JSON_HEADERS = { 'content-type': 'application/json', 'cache-control': 'no-store' };

/** The HTTP API, or the chosen parts of it, over a broker. */
export function createApp(options: AppOptions): Hono {
  const { broker, parts = ['send', 'receive', 'admin'], report = console.error } = options;
  const handlersByPath = new Map<string, Record<string, Handler>>();
  const mountRoutes = (routes: Record<string, Route>, methods: object): void => {
    for (const [name, route] of Object.entries(routes)) {
      if (!parts.some((part) => part === getApiPart(route))) continue;
      handlersByPath.set(route.path, {
        ...handlersByPath.get(route.path),
        [route.method]: createRouteHandler(route, methods, name),
      });
    }
  };
  mountRoutes(shorthandRoutes, createShorthandMethods(broker.api));
  mountRoutes(brokerRoutes, withRollbackOnAbort(broker.api));
  mountRoutes(adminRoutes, broker.admin);
  if (broker.peerApi) mountRoutes(peerRoutes, broker.peerApi);
  handlersByPath.set('/openapi.json', { GET: () => new Response(getOpenApiDocument(), { headers: JSON_HEADERS }) });

  const app = new Hono();
  app.use((c, next) => {
    assertPlainPath(c);
    return next();
  });
  options.configure?.(app);
  for (const [path, handlers] of handlersByPath) {
    app.all(path.replace(PATH_PARAMETER, ':$1'), (c) => {
      const handler = handlers[c.req.method === 'HEAD' ? 'GET' : c.req.method];
      return handler ? handler(c) : createMethodNotAllowedResponse(c, Object.keys(handlers).join(', '));
    });
  }
  app.notFound((c) => {
    const detail = `The API has no path ${quoteText(c.req.path)}. GET /openapi.json lists the paths.`;
    return createProblemResponse(new ParleyError('unknown_route', detail));
  });
  app.onError((error, c) =>
    createProblemResponse(
      isProblem(error) ? error : reportInternalError(report, `${c.req.method} ${c.req.path}`, error),
    ),
  );
  return app;
}

function createRouteHandler(route: Route, methods: object, name: string): Handler {
  return async (c) => {
    const result = await Reflect.apply(Reflect.get(methods, name), methods, await readArguments(route, c));
    if (result === undefined && route.polls) return new Response(null, { status: 204 });
    return new Response(serializeResponse(route, result ?? {}), { status: route.status ?? 200, headers: JSON_HEADERS });
  };
}

function createMethodNotAllowedResponse(c: Context, allow: string): Response {
  const detail = `${quoteText(c.req.path)} takes ${allow}, not ${c.req.method}.`;
  return createProblemResponse(new ParleyError('method_not_allowed', detail), { allow });
}
