import type { Broker } from '../../../src/broker/broker.ts';
import type { Endpoint } from '../../../src/core/records/endpoint-types.ts';
import { isProblem } from '../../../src/protocol/errors.ts';
import type { Message } from '../../../src/protocol/responses.ts';
import type { SimulatedDeployment } from '../deployment/deployment.ts';
import { listStoredEndpoints } from '../stored-records.ts';
import type { BrokerName } from './plan.ts';

/** The messages that the workload sent and received on one endpoint. */
export interface EndpointHistory {
  service: string;
  handle: string;
  sent: { sequence: number; body: string }[];
  /** The committed messages, sorted by `commitIndex`: the order in which the commit calls started. */
  received: (Message & { unhandled: boolean; commitIndex: number })[];
}

/** One broker until it is replaced by a restore, with the history of its endpoints. */
export class BrokerNode {
  readonly histories = new Map<string, EndpointHistory>();
  /** By handle: the code of each `conversation_lost` event. */
  readonly abortCodes = new Map<string, string>();
  /** The ids of the endpoints that it was restored with. */
  readonly restoredEndpointIds = new Set<string>();
  deployment: SimulatedDeployment;

  readonly name: BrokerName;

  constructor(name: BrokerName) {
    this.name = name;
  }

  getHistory(service: string, handle: string): EndpointHistory {
    if (!this.histories.has(handle)) this.histories.set(handle, { service, handle, sent: [], received: [] });
    return this.histories.get(handle);
  }

  /**
   * Retries `call` after transient errors. Returns undefined for one of `expectedCodes`, or once the broker is stopped.
   */
  async callWithRetries<T>(call: (broker: Broker) => Promise<T>, ...expectedCodes: string[]): Promise<T | undefined> {
    const { scheduler, random } = this.deployment.faults;
    while (!this.deployment.isStopped) {
      try {
        return await this.deployment.pickServer().execute(call);
      } catch (error) {
        if (isProblem(error) && expectedCodes.includes(error.code)) return undefined;
        if (!isProblem(error, 'busy', 'unavailable')) throw error;
        await scheduler.sleep(random.logUniform(50, 3000));
      }
    }
    return undefined;
  }

  /** Reads the endpoints from the store, since the workload may not know every handle. */
  listEndpoints(): Endpoint[] {
    return listStoredEndpoints(this.deployment);
  }
}
