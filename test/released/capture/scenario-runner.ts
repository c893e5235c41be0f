import assert from 'node:assert/strict';
import type { TransactOptions } from '../../../src/protocol/broker-api.ts';
import type { Action, BeginRequest, Decision, ReceiveRequest } from '../../../src/protocol/requests.ts';
import type { Batch } from '../../../src/protocol/responses.ts';
import type { ConversationEndpoints, EndpointName, Manifest } from '../fixture-types.ts';
import { createNotes } from '../payloads.ts';
import type { Release, ReleasedBroker, ReleasedHost, ReleasedPorts } from './release.ts';

const CRASH_MESSAGE = 'Simulated process crash.';

/** Runs operations on the released broker, and records the identifiers that they generate. */
export class ScenarioRunner {
  readonly identifiers: Pick<Manifest, 'conversations' | 'locks' | 'wireIds'> = {
    conversations: {},
    locks: {},
    wireIds: {},
  };
  readonly host: ReleasedHost;
  readonly #release: Release;

  constructor(release: Release, host: ReleasedHost) {
    this.#release = release;
    this.host = host;
  }

  /** Begins a conversation from `Client`. `name` is both its handle and its key in the manifest. */
  async beginConversation(name: string, request: Partial<BeginRequest> = {}, options?: TransactOptions) {
    const to = request.targetGroup === undefined ? 'Server' : 'Grouped';
    const begin = { to, contract: 'Orders', conversation: name, messages: createNotes('first'), ...request };
    await this.host.api.transact('Client', { actions: [{ begin }] }, options);
    return this.recordConversation(name, 'Client', name);
  }

  async recordConversation(name: string, service: string, conversation: string): Promise<ConversationEndpoints> {
    const { side, far } = await this.host.admin.inspect(service, conversation);
    const entries = [side, far].map(({ role, service, conversation, group }) => [
      role,
      { service, conversation, group },
    ]);
    this.identifiers.conversations[name] = Object.fromEntries(entries);
    return Object.fromEntries(entries);
  }

  runAction({ service, conversation }: EndpointName, kind: keyof Action, fields: object = {}, api = this.host.api) {
    return api.transact(service, { actions: [{ [kind]: { conversation, ...fields } }] });
  }

  async receiveBatch({ service, conversation }: EndpointName, request: ReceiveRequest = {}): Promise<Batch> {
    const batch = await this.host.api.receive(service, { conversation, max: 1000, ...request });
    assert(batch, `Conversation ${conversation} of ${service} has no message to receive.`);
    return batch;
  }

  /** Receives every waiting message of `endpoint` and commits. */
  async consumeMessages(endpoint: EndpointName, getDecision: (batch: Batch) => Decision = () => ({})): Promise<void> {
    const batch = await this.receiveBatch(endpoint);
    await this.host.api.commit(batch.queue, { lock: batch.lock, ...getDecision(batch) }, { receipt: false });
  }

  /** A second broker process on the same tables. It drops its scheduled events. */
  createBroker(overrides: Partial<ReleasedPorts>): ReleasedBroker {
    return this.#release.createBroker({ ...this.host.ports, wakeAt: async () => {}, report() {}, ...overrides });
  }

  /** Runs `operation` in a broker process that crashes after `writeCount` conditional writes. */
  async crashAfterWrites(writeCount: number, operation: (broker: ReleasedBroker) => Promise<unknown>): Promise<void> {
    const { store, blobs } = this.host.ports;
    let remainingWrites = writeCount;
    const crash = () => Promise.reject(new Error(CRASH_MESSAGE));
    const broker = this.createBroker({
      store: Object.assign(Object.create(store), {
        write: (...args: Parameters<typeof store.write>) => (remainingWrites-- > 0 ? store.write(...args) : crash()),
        transact: (...args: Parameters<typeof store.transact>) =>
          remainingWrites-- > 0 ? store.transact(...args) : crash(),
        remove: crash,
      }),
      blobs: { ...blobs, delete: crash },
    });
    await operation(broker).catch((error) => {
      if (!`${error} ${error.cause}`.includes(CRASH_MESSAGE)) throw error;
    });
  }
}
