import type { Conversation } from '../../../src/client/conversations/conversation.ts';
import { isTransient } from '../../../src/protocol/errors.ts';
import { ClientProcess } from './client-process.ts';
import type { Environment } from './environment.ts';
import type { Call, Scope } from './history.ts';
import { recordCall, recordTimedCall } from './record-call.ts';
import type { Body } from './services.ts';

const DISPOSE_TIMEOUT_MS = 5000;

/** The initiator's users: they send requests on one shared conversation, and on conversations of their own. */
export class Callers {
  readonly #environment: Environment;
  readonly #clients: ClientProcess[] = [];
  /** For `receive` without a key and for `end`, whose results are in one object's memory and do not survive a crash. */
  readonly #stableClient: ClientProcess;
  /** By tag. */
  readonly #requestBodies = new Map<number, Body>();

  constructor(environment: Environment) {
    this.#environment = environment;
    this.#stableClient = new ClientProcess(environment, { canCrash: false });
  }

  async runWorkload(): Promise<void> {
    const { plan, random } = this.#environment;
    const handle = 'shared';
    const shared = this.#stableClient.createConversation({ conversation: handle });
    await this.#repeatCall({ kind: 'begin', handle, key: 'begin' }, (options) => shared.begin(options));
    const actions = [
      () => this.#sendRequest(handle),
      () => this.#sendRequest(handle),
      () => this.#sendRequest(handle),
      () => this.receiveWithKey(handle),
      () => this.#receiveWithoutKey(this.#stableClient.reopenConversation(handle)),
      () => this.#requestThenReceive(handle),
      () => this.#sendPing(handle),
      () => this.#useOwnConversation(),
    ];
    const runCaller = async (): Promise<void> => {
      for (let count = 0; count < plan.callsPerCaller; count++) {
        await this.#environment.sleepRandomly();
        await random.pick(actions)();
      }
    };
    await Promise.all(Array.from({ length: plan.callerCount }, runCaller));
  }

  requestReply(handle: string, tag: number, key: string | undefined): Promise<Call> {
    const client = this.#pickClient();
    return recordCall(this.#environment, client, { kind: 'request', handle, tag, key }, (options) =>
      client.reopenConversation(handle).request('Ask', this.#requestBodies.get(tag), options),
    );
  }

  awaitReply(
    handle: string,
    tag: number | undefined,
    sequence: number,
    kind: Call['kind'] = 'awaitReply',
  ): Promise<Call> {
    const client = this.#pickClient();
    const { isUnderLoad } = this.#environment;
    return recordCall(this.#environment, client, { kind, handle, tag }, (options) =>
      client.reopenConversation(handle).awaitReply(sequence, isUnderLoad ? options : { timeout: 0 }),
    );
  }

  receiveWithKey(handle: string, key = `receive-${this.#environment.createId()}`): Promise<Call> {
    const client = this.#pickClient();
    return recordCall(this.#environment, client, { kind: 'receive', handle, key }, (options) =>
      client.reopenConversation(handle).receive({ ...options, wait: this.#pickWaitSeconds() }),
    );
  }

  /** If the end is rejected, the messages that it had taken are still in the object, and `receive` returns them. */
  async endConversation(conversation: Conversation): Promise<void> {
    const details = { kind: 'end', handle: conversation.handle, key: `end-${this.#environment.createId()}` } as const;
    const { error } = await this.#repeatCall(details, (options) => conversation.end(options));
    while (error && (await this.#receiveWithoutKey(conversation)).messages.length > 0);
  }

  endByHandle(handle: string): Promise<void> {
    return this.endConversation(this.#stableClient.reopenConversation(handle));
  }

  async #sendRequest(handle: string): Promise<void> {
    const environment = this.#environment;
    const { random, history } = environment;
    const { tag } = this.#createRequestBody();
    const key = random.chance(0.5) ? `request-${tag}` : undefined;
    const duplicate =
      key && random.chance(0.25) && environment.sleepRandomly().then(() => this.requestReply(handle, tag, key));
    let call = await this.requestReply(handle, tag, key);
    for (let count = 0; count < 2 && random.chance(call.outcome === 'returned' ? 0.2 : 0.8); count++) {
      await environment.sleepRandomly();
      // After a crash, the handler's record substitutes for a sequence that the application had stored.
      const handled = history.handlerRuns.find(({ message }) => message.type === 'Ask' && message.body.tag === tag);
      const sequence = call.error?.sequence ?? handled?.message.sequence;
      if (key && random.chance(0.6)) call = await this.requestReply(handle, tag, key);
      else if (sequence) call = await this.awaitReply(handle, tag, sequence);
    }
    await duplicate;
  }

  /** After a failed request, other processes and then the same object read what has arrived, the reply included. */
  async #requestThenReceive(handle: string): Promise<void> {
    const body = this.#createRequestBody();
    const conversation = this.#stableClient.reopenConversation(handle);
    const details = { kind: 'request', handle, tag: body.tag } as const;
    const { outcome } = await recordCall(this.#environment, this.#stableClient, details, (options) =>
      conversation.request('Ask', body, options),
    );
    if (outcome === 'returned') return;
    while (this.#environment.random.chance(0.8) && (await this.receiveWithKey(handle)).outcome !== 'crashed');
    await this.#receiveWithoutKey(conversation);
  }

  #sendPing(handle: string): Promise<Call> {
    const [client, tag] = [this.#pickClient(), this.#environment.createId()];
    return recordCall(this.#environment, client, { kind: 'ping', handle, tag }, (options) =>
      client.reopenConversation(handle).request('Ping', { tag }, options),
    );
  }

  /** As the error of a failed `receive` instructs, it calls again on the same object. */
  #receiveWithoutKey(conversation: Conversation): Promise<Call> {
    return this.#repeatCall({ kind: 'receive', handle: conversation.handle }, (options) =>
      conversation.receive({ ...options, wait: this.#pickWaitSeconds() }),
    );
  }

  async #useOwnConversation(): Promise<void> {
    const environment = this.#environment;
    const { random, history, scheduler } = environment;
    const readsUnread = random.chance(0.5);
    const client = readsUnread ? this.#stableClient : this.#pickClient();
    const handle = random.chance(0.3) ? `own-${environment.createId()}` : undefined;
    const conversation = client.createConversation({ conversation: handle });
    const scope: Scope = { tags: [] };
    history.scopes.push(scope);
    await using _ = {
      async [Symbol.asyncDispose]() {
        if (!client.isAlive) return;
        const dispose = () => conversation[Symbol.asyncDispose]();
        const { outcome } = await recordTimedCall(
          environment,
          client,
          { kind: 'dispose' },
          DISPOSE_TIMEOUT_MS,
          dispose,
        );
        scope.isDisposed = outcome === 'returned' && history.disposeFailureTimes.at(-1) !== scheduler.now;
      },
    };
    for (let count = random.int(1, 2); count > 0; count--) {
      const body = this.#createRequestBody();
      scope.tags.push(body.tag);
      const { outcome } = await recordCall(environment, client, { kind: 'request', tag: body.tag }, (options) =>
        conversation.request('Ask', body, options),
      );
      if (outcome !== 'returned') return;
    }
    if (readsUnread && random.chance(0.5)) await this.#receiveWithoutKey(conversation);
    if (readsUnread) await this.endConversation(conversation);
  }

  /** Repeats a call in the stable process until it returns or is rejected permanently. */
  async #repeatCall(
    details: Parameters<typeof recordCall>[2],
    invoke: Parameters<typeof recordCall>[3],
  ): Promise<Call> {
    for (;;) {
      const call = await recordCall(this.#environment, this.#stableClient, details, invoke);
      if (!isTransient(call.error) && call.error?.name !== 'AbortError') return call;
      await this.#environment.sleepRandomly();
    }
  }

  #createRequestBody(): Body {
    const body = { tag: this.#environment.createId(), noteCount: this.#environment.random.pick([0, 0, 1, 2]) };
    this.#requestBodies.set(body.tag, body);
    return body;
  }

  #pickWaitSeconds(): number {
    return this.#environment.isUnderLoad ? this.#environment.random.pick([0, 1, 3]) : 0;
  }

  /** One of three processes. One that has crashed is replaced. */
  #pickClient(): ClientProcess {
    const index = this.#environment.random.int(0, 2);
    if (index === 2) return this.#stableClient;
    if (!this.#clients[index]?.isAlive) this.#clients[index] = new ClientProcess(this.#environment, { canCrash: true });
    return this.#clients[index];
  }
}
