import type { BrokerApi } from '../protocol/broker-api.ts';
import type { Batch } from '../protocol/responses.ts';
import { sleep as realSleep, type Sleep } from '../util/sleep.ts';

/** How long an aborted receive waits for a response that is in flight, and for its rollback. */
const IN_FLIGHT_GRACE_MS = 1000;

/**
 * Rolls back a batch that arrives after its receive was aborted, so that its group does not wait for the lock to
 * expire. The receive returns undefined within a second of the abort. A later batch is rolled back in the background.
 */
export function withRollbackOnAbort<Api extends Pick<BrokerApi, 'receive' | 'rollback'>>(
  api: Api,
  sleep: Sleep = realSleep,
): Api {
  const receiveOrRollBack: BrokerApi['receive'] = async (queue, request, options) => {
    const batch = await api.receive(queue, request, options);
    if (!batch || !options?.signal?.aborted) return batch;
    await api.rollback(queue, { lock: batch.lock });
    return undefined;
  };
  const receive: BrokerApi['receive'] = async (queue, request, options) => {
    const signal = options?.signal;
    if (!signal) return api.receive(queue, request, options);
    if (signal.aborted) return undefined;
    const { promise, resolve, reject } = Promise.withResolvers<Batch | undefined>();
    let finished: AbortController | undefined;
    const onAbort = (): void => {
      finished = new AbortController();
      void sleep(IN_FLIGHT_GRACE_MS, finished.signal).then(() => resolve(undefined));
    };
    signal.addEventListener('abort', onAbort);
    receiveOrRollBack(queue, request, options).then(resolve, (error: unknown) =>
      signal.aborted ? resolve(undefined) : reject(error),
    );
    return promise.finally(() => {
      signal.removeEventListener('abort', onAbort);
      finished?.abort(null);
    });
  };
  return { ...api, receive };
}
