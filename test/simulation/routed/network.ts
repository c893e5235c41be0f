import type { PeerAddress } from '../../../src/ports/peer-transport.ts';
import { isProblem, ParleyError } from '../../../src/protocol/errors.ts';
import type { PeerApi } from '../../../src/protocol/peer-api.ts';
import type { FaultInjector } from '../../../test-support/simulated-aws/fault-injector.ts';
import type { SimulatedDeployment } from '../deployment/deployment.ts';
import type { NetworkFault } from './plan.ts';

const LATENCY_MS = [40, 400] as const;

/**
 * The network between brokers. It loses, duplicates and delays calls, and partitions one direction of a link for a
 * while.
 */
export class Network {
  /** The current broker for each name. */
  readonly deployments = new Map<string, SimulatedDeployment>();
  rates: Partial<Record<NetworkFault, number>> = {};
  /** The number of calls in flight. */
  inFlightCount = 0;
  /** Each function redelivers a request that began a conversation. */
  readonly beginReplays: ((delayMs: number) => Promise<unknown>)[] = [];
  readonly #faults: FaultInjector;
  readonly #countEvent: (name: string) => void;
  readonly #partitionEndTimes = new Map<string, number>();

  constructor(faults: FaultInjector, countEvent: (name: string) => void) {
    this.#faults = faults;
    this.#countEvent = countEvent;
  }

  readonly createPeerClient = ({ url }: PeerAddress): PeerApi => {
    const to = url.slice('https://'.length, -'.test'.length);
    const createMethod = (name: keyof PeerApi) => (from: string, request) => this.#call(from, to, name, request);
    return { post: createMethod('post'), collect: createMethod('collect'), status: createMethod('status') } as PeerApi;
  };

  stopFaults(): void {
    this.rates = {};
    this.#partitionEndTimes.clear();
  }

  #call(from: string, to: string, name: keyof PeerApi, request): Promise<unknown> {
    const { scheduler, random } = this.#faults;
    const timeOut = async () => {
      await scheduler.sleep(random.logUniform(10, 5000));
      throw new ParleyError('unavailable', 'No response was received.');
    };
    const deliver = async (delayMs: number) => {
      this.inFlightCount++;
      try {
        await scheduler.sleep(delayMs);
        const deployment = this.deployments.get(to);
        return await (deployment
          ? deployment.pickServer().execute(({ peerApi }) => peerApi[name](from, request))
          : timeOut());
      } catch (error) {
        if (!isProblem(error)) scheduler.fail(error);
        throw error;
      } finally {
        this.inFlightCount--;
      }
    };
    const deliverWithoutResponse = (delayMs: number) => deliver(delayMs).catch(() => {});
    if (request.parcels?.some(({ opening }) => opening)) this.beginReplays.push(deliverWithoutResponse);

    if (this.#isPartitioned(from, to) || this.#shouldInject('lostPost')) return timeOut();
    if (this.#shouldInject('duplicatePost')) deliverWithoutResponse(random.logUniform(10, 200_000));
    if (this.#shouldInject('latePost')) {
      deliverWithoutResponse(random.logUniform(1000, 200_000));
      return timeOut();
    }
    return deliver(random.logNormal(LATENCY_MS)).then(async (response) => {
      if (this.#isPartitioned(to, from) || this.#shouldInject('lostAck')) return timeOut();
      await scheduler.sleep(random.logNormal(LATENCY_MS));
      return response;
    });
  }

  #isPartitioned(from: string, to: string): boolean {
    const { scheduler, random } = this.#faults;
    const link = `${from}>${to}`;
    if ((this.#partitionEndTimes.get(link) ?? 0) > scheduler.now) return true;
    if (!this.#shouldInject('partition')) return false;
    this.#partitionEndTimes.set(link, scheduler.now + random.logUniform(200, 60_000));
    return true;
  }

  #shouldInject(fault: NetworkFault): boolean {
    if (!this.#faults.random.chance(this.rates[fault] ?? 0)) return false;
    this.#countEvent(fault);
    return true;
  }
}
