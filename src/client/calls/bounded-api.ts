import { withRollbackOnAbort } from '../../http/release-on-abort.ts';
import { adminRoutes } from '../../http/routes/admin-routes.ts';
import { brokerRoutes } from '../../http/routes/broker-routes.ts';
import { getWaitMs, type Route } from '../../http/routes/route.ts';
import type { AdminApi } from '../../protocol/admin-api.ts';
import type { BrokerApi } from '../../protocol/broker-api.ts';
import { combineSignals } from '../../util/signals.ts';
import { type Channel, startDeadline } from './channel.ts';
import type { TimeoutOptions } from './deadline.ts';

/** The untyped calls, each under the connection's timeout. */
export function createBoundedApi(channel: Channel): BrokerApi {
  const { receive } = withRollbackOnAbort(channel.api, channel.runtime.sleep);
  return {
    ...wrapMethodsWithDeadline(channel, brokerRoutes, channel.api),
    // For a receive, the caller's signal ends the wait and does not cause an error.
    async receive(queue, request, { signal } = {}) {
      using deadline = startDeadline(channel, {}, getWaitMs(brokerRoutes.receive, request));
      return await deadline.runWriteStep((options) =>
        receive(queue, request, { signal: combineSignals(options.signal, signal) }),
      );
    },
  };
}

export function createBoundedAdmin(channel: Channel, admin: AdminApi): AdminApi {
  return wrapMethodsWithDeadline(channel, adminRoutes, admin);
}

function wrapMethodsWithDeadline<Api extends object>(
  channel: Channel,
  routes: Record<keyof Api, Route>,
  target: Api,
): Api {
  const wrapMethod = (name: string, route: Route) => {
    const optionsIndex = route.args.indexOf('options');
    return async (...args: unknown[]): Promise<unknown> => {
      const callerOptions = args[optionsIndex] as TimeoutOptions | undefined;
      using deadline = startDeadline(channel, callerOptions, getWaitMs(route, args[route.args.indexOf('body')]));
      const call = (options: { signal: AbortSignal }): Promise<unknown> => {
        if (optionsIndex >= 0) args[optionsIndex] = { ...callerOptions, ...options };
        return Reflect.apply(Reflect.get(target, name) as () => Promise<unknown>, target, args);
      };
      return await (route.method === 'GET' ? deadline.runReadStep(call) : deadline.runWriteStep(call));
    };
  };
  return Object.fromEntries(
    Object.entries<Route>(routes).map(([name, route]) => [name, wrapMethod(name, route)]),
  ) as Api;
}
