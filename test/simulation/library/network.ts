import type { Runtime } from '../../../src/client/calls/runtime.ts';
import { sendWithRetries } from '../../../src/http/client/retry.ts';
import { parseErrorResponse } from '../../../src/http/error-responses.ts';
import { brokerRoutes } from '../../../src/http/routes/broker-routes.ts';
import { isRepeatable } from '../../../src/http/routes/route.ts';
import type { BrokerApi, TransactOptions } from '../../../src/protocol/broker-api.ts';
import { isProblem, ParleyError } from '../../../src/protocol/errors.ts';
import type { Environment } from './environment.ts';

const LATENCY_MS = [10, 150] as const;
/** The HTTP client's timeout for one attempt. */
const ATTEMPT_TIMEOUT_MS = 35_000;

/** What the network needs of the process that sends through it. */
interface NetworkClient {
  readonly id: number;
  readonly runtime: Runtime;
  readonly isAlive: boolean;
  crashRandomly(): void;
  whileAlive<T>(promise: Promise<T>): Promise<T>;
}

interface Request {
  method: keyof BrokerApi;
  /** Without the options. */
  args: unknown[];
  options: TransactOptions;
}

/** One process's transport to the broker. It has the HTTP client's retries and aborts, on the virtual clock. */
export class Network {
  readonly api = Object.fromEntries(
    Object.entries(brokerRoutes).map(([method, route]) => {
      const index = route.args.indexOf('options');
      const call = (...args) =>
        this.#sendWithRetries({ method, args: args.slice(0, index), options: args[index] ?? {} });
      return [method, call];
    }),
  ) as BrokerApi;

  readonly environment: Environment;
  readonly client: NetworkClient;

  constructor(environment: Environment, client: NetworkClient) {
    this.environment = environment;
    this.client = client;
  }

  #sendWithRetries(request: Request): Promise<unknown> {
    const { method, options } = request;
    const { plan, random } = this.environment;
    const repeatable = isRepeatable(brokerRoutes[method], options);
    const retryTiming = { sleep: this.client.runtime.sleep, random: random.next };
    return sendWithRetries(
      () => this.#sendOnce(request),
      { ...options, repeatable, retries: plan.transportRetries },
      retryTiming,
    );
  }

  /** An abort closes the connection, except that of a receive, whose response may hold a lock. */
  #sendOnce(request: Request): Promise<unknown> {
    const { plan, scheduler, random } = this.environment;
    const { signal } = request.options;
    if (signal?.aborted) throw new ParleyError('unavailable', 'Aborted before it was sent.', { mayHaveApplied: false });
    const { promise, resolve, reject } = Promise.withResolvers();
    const brokerAbort = new AbortController();
    const onAbort = (): void => {
      if (plan.forwardsAborts) scheduler.spawn(random.logNormal(LATENCY_MS), async () => brokerAbort.abort());
      if (request.method !== 'receive')
        reject(new ParleyError('unavailable', 'No response was received before the abort.'));
    };
    this.client.crashRandomly();
    if (this.client.isAlive) {
      signal?.addEventListener('abort', onAbort);
      this.#simulateRoundTrip({ ...request, options: { ...request.options, signal: brokerAbort.signal } }).then(
        resolve,
        reject,
      );
    }
    return this.client.whileAlive(
      promise.finally(() => {
        signal?.removeEventListener('abort', onAbort);
        this.client.crashRandomly();
      }),
    );
  }

  async #simulateRoundTrip(request: Request): Promise<unknown> {
    const { environment } = this;
    const { scheduler, random } = environment;
    const timeOut = async (): Promise<never> => {
      await scheduler.sleep(random.logUniform(10, ATTEMPT_TIMEOUT_MS));
      throw new ParleyError('unavailable', 'No response was received.');
    };
    if (environment.shouldInject('lostCall')) return timeOut();
    if (environment.shouldInject('lateCall')) {
      scheduler.spawn(random.logUniform(100, 20_000), () => this.#callBroker(request).catch(() => {}));
      return timeOut();
    }
    await scheduler.sleep(random.logNormal(LATENCY_MS));
    if (environment.shouldInject('gatewayError')) throw parseErrorResponse(500, '{"message":"Internal server error"}');
    const response = this.#callBroker(request);
    await response.catch(() => {});
    if (environment.shouldInject('lostCallResponse')) return timeOut();
    const isLate = environment.shouldInject('lateCallResponse');
    await scheduler.sleep(isLate ? random.logUniform(200, ATTEMPT_TIMEOUT_MS) : random.logNormal(LATENCY_MS));
    return response;
  }

  async #callBroker({ method, args, options }: Request): Promise<unknown> {
    const { fixture, history, scheduler } = this.environment;
    const traceResult = (result: unknown) =>
      fixture.tracer?.log(`client ${this.client.id}`, method, args, '->', result);
    const delivery = history.deliveries.get((args[1] as { lock?: string })?.lock);
    const releasesLock = delivery && method !== 'renew';
    if (delivery && method === 'renew') delivery.isRenewed = true;
    try {
      const result = await fixture.deployment.pickServer().execute(({ api }) => api[method](...args, options));
      traceResult(result ?? 'ok');
      if (method === 'receive' && result) {
        const { lock, messages } = result;
        history.deliveries.set(lock, { processId: this.client.id, messages, lockedAt: scheduler.now });
      }
      if (releasesLock) delivery.isCompleted = true;
      if (releasesLock) delivery.releasedAt ??= scheduler.now;
      return result;
    } catch (error) {
      traceResult(error.message);
      if (!isProblem(error) || error.code === 'internal') scheduler.fail(error);
      if (releasesLock && error.code === 'lock_lost') delivery.releasedAt ??= scheduler.now;
      throw error;
    }
  }
}
