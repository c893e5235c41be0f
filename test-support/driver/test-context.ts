import { randomBytes } from 'node:crypto';
import type { BrokerEvent } from '../../src/ports/events.ts';
import type { Duration } from '../../src/protocol/duration.ts';
import type { Action } from '../../src/protocol/requests.ts';
import { waitUntil } from '../assertions.ts';
import { getEvents } from '../test-kit.ts';
import type { BrokerAccess, ClockKind, Deployment, DriverContext } from './deployment.ts';
import { TestService } from './test-service.ts';

type Definition = Record<string, unknown>;

interface ServicePairOptions {
  /** The message types of a contract created for this test. Default: the pair uses the `DEFAULT` contract. */
  types?: Definition;
  /** The options of the target's queue. */
  queue?: Definition;
}

/** Gives one test uniquely named services on a deployment, and controls that deployment's clock. */
export class TestContext implements DriverContext {
  readonly initiatorBroker: BrokerAccess;
  readonly targetBroker: BrokerAccess;
  readonly activationTargets: Deployment['activationTargets'];
  readonly usesFakeClock: boolean;
  /** How long to wait for an expected result. With a real clock it covers a sweep, which runs once a minute. */
  readonly timeoutMs: number;
  readonly #deployment: Deployment;
  /** The contract of each routed service that accepts exactly one. */
  readonly #soleContracts = new Map<string, string>();
  readonly #nameSuffix = randomBytes(4).toString('hex');

  constructor(clock: ClockKind, deployment: Deployment) {
    this.initiatorBroker = deployment.initiatorBroker;
    this.targetBroker = deployment.targetBroker;
    this.activationTargets = deployment.activationTargets;
    this.usesFakeClock = clock === 'fake';
    this.timeoutMs = this.usesFakeClock ? 20_000 : 90_000;
    this.#deployment = deployment;
  }

  createUniqueName(prefix: string): string {
    return `${prefix}-${this.#nameSuffix}`;
  }

  now(): number {
    return this.#deployment.now();
  }

  advanceTime(duration: Duration): Promise<void> {
    return this.#deployment.advanceTime(duration);
  }

  advanceTimeTo(instant: string): Promise<void> {
    return this.advanceTime((Date.parse(instant) - this.now()) / 1000);
  }

  /** Other processes may use a cached catalog or pause flag for up to 5 s. */
  waitForCacheExpiry(): Promise<void> {
    return this.advanceTime(5.5);
  }

  /** Available only with a fake clock. */
  getEvents(name: BrokerEvent['event']): BrokerEvent[] {
    const { events } = this.#deployment;
    if (!events) throw new Error('This deployment does not record events.');
    return getEvents({ events }, name);
  }

  waitUntil<T>(assertion: () => Promise<T>): Promise<T> {
    return waitUntil(assertion, { timeoutMs: this.timeoutMs, intervalMs: this.usesFakeClock ? 25 : 250 });
  }

  /** Applies `document` on every broker. Use it for shared definitions, such as contracts. */
  async applyCatalog(document: Definition): Promise<void> {
    for (const { admin } of new Set([this.initiatorBroker, this.targetBroker])) await admin.applyCatalog(document);
  }

  /** Adds a service, and a queue of the same name, to the broker for `role`. The other broker gets a route to it. */
  async createService(role: 'initiator' | 'target', name: string, definition: Definition = {}, queue: Definition = {}) {
    const { initiatorBroker, targetBroker } = this;
    const [broker, peer] = role === 'initiator' ? [initiatorBroker, targetBroker] : [targetBroker, initiatorBroker];
    await broker.admin.applyCatalog({
      queues: { [name]: queue },
      services: { [name]: { queue: name, ...definition } },
    });
    if (peer !== broker) {
      await peer.admin.applyCatalog({ routes: { [name]: [broker.peerName] } });
      const [first, second] = (definition.contracts ?? []) as (string | { name: string })[];
      if (first && !second) this.#soleContracts.set(name, typeof first === 'string' ? first : first.name);
    }
    return new TestService(this, broker, name);
  }

  /** Adds `contract` to each begin action for a routed service, since a broker cannot infer it from a peer's catalog. */
  addContractNames(actions: Action[]): Action[] {
    return actions.map((action) => {
      if (!action?.begin) return action;
      const contract = this.#soleContracts.get(action.begin.to);
      return contract ? { ...action, begin: { contract, ...action.begin } } : action;
    });
  }

  /** Creates `shop`, which begins conversations, and `stock`, which accepts them. */
  async createServicePair({ types, queue }: ServicePairOptions = {}) {
    const contract = types ? this.createUniqueName('Deal') : 'DEFAULT';
    if (types) await this.applyCatalog({ contracts: { [contract]: types } });
    const shop = await this.createService('initiator', this.createUniqueName('Shop'));
    const stock = await this.createService('target', this.createUniqueName('Stock'), { contracts: [contract] }, queue);
    return { shop, stock, contract };
  }

  /** Creates a service pair and one conversation whose first message is committed. Also returns its two endpoints. */
  async openConversation(options: Pick<ServicePairOptions, 'queue'> = {}) {
    const pair = await this.createServicePair(options);
    const initiator = await pair.shop.begin(pair.stock, { messages: [{ body: '"hello"' }] });
    const locked = await pair.stock.receiveBatch({ max: 1 });
    await locked.commit();
    return { ...pair, initiator, target: locked.endpoint };
  }
}
