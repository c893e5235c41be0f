import { expect } from 'vitest';
import type { ActivationInput } from '../../src/protocol/activation.ts';
import type { AdminApi, DeadLetterView } from '../../src/protocol/admin-api.ts';
import type { BrokerApi, CommitOptions, TransactOptions } from '../../src/protocol/broker-api.ts';
import type { Duration } from '../../src/protocol/duration.ts';
import type { Action, BeginRequest, Decision, ReceiveRequest, RollbackRequest } from '../../src/protocol/requests.ts';
import type { Batch, Message } from '../../src/protocol/responses.ts';
import { collectPages } from '../pagination.ts';
import type { BrokerAccess, DriverContext } from './deployment.ts';
import { TestEndpoint } from './test-endpoint.ts';

/** A message with its parsed `body`, its exact text in `raw`, and the receiving endpoint. */
export type ReceivedMessage = Omit<Message, 'body'> & { body: unknown; raw: string; endpoint: TestEndpoint };

/** A client that acts as one service and receives from one queue. */
export class TestService {
  readonly api: BrokerApi;
  readonly admin: AdminApi;

  constructor(
    readonly context: DriverContext,
    readonly access: BrokerAccess,
    readonly name: string,
    readonly queue = name,
  ) {
    this.api = access.api;
    this.admin = access.admin;
  }

  withQueue(queue: string): TestService {
    return new TestService(this.context, this.access, this.name, queue);
  }

  getEndpoint(conversation: string): TestEndpoint {
    return new TestEndpoint(this, conversation);
  }

  async transact(actions: Action[], options?: TransactOptions) {
    return (await this.api.transact(this.name, { actions: this.context.addContractNames(actions) }, options)).results;
  }

  /** Returns once the messages have reached the other service's broker. */
  async begin(to: { name: string }, request: Omit<BeginRequest, 'to'> = {}): Promise<TestEndpoint> {
    const [result] = await this.transact([{ begin: { to: to.name, ...request } }]);
    const { conversation, sent } = result as { conversation: string; sent: { sequence: number }[] };
    const endpoint = this.getEndpoint(conversation);
    await endpoint.waitForTransfer(sent);
    return endpoint;
  }

  /** Calls `receive` once, and returns undefined if there is no batch. */
  async poll(request: ReceiveRequest = {}): Promise<LockedBatch | undefined> {
    const batch = await this.api.receive(this.queue, request);
    return batch && new LockedBatch(this, batch);
  }

  /** Waits for a batch. A fake clock does not advance meanwhile. */
  async receiveBatch(request: ReceiveRequest = {}): Promise<LockedBatch> {
    for (let waitedMs = 0; waitedMs < this.context.timeoutMs; waitedMs += 5000) {
      const locked = await this.poll({ wait: 5, ...request });
      if (locked) return locked;
    }
    throw new Error(`No batch arrived on queue ${this.queue} within ${this.context.timeoutMs} ms.`);
  }

  /** Waits for a batch, advancing a fake clock by up to `seconds` in steps of 1 s. */
  async receiveWithin(seconds: number, request: ReceiveRequest = {}): Promise<LockedBatch> {
    for (let elapsedSeconds = 0; this.context.usesFakeClock && elapsedSeconds < seconds; elapsedSeconds++) {
      const locked = await this.poll(request);
      if (locked) return locked;
      await this.context.advanceTime(1);
    }
    return this.receiveBatch(request);
  }

  /** Receives and commits exactly `count` messages. */
  async receiveAndCommit(count: number, request: ReceiveRequest = {}): Promise<ReceivedMessage[]> {
    const received: ReceivedMessage[] = [];
    while (received.length < count) {
      const locked = await this.receiveBatch({ max: Math.min(1000, count - received.length), ...request });
      await locked.commit();
      received.push(...locked.messages);
    }
    return received;
  }

  async receiveBodies(count: number, request: ReceiveRequest = {}): Promise<unknown[]> {
    return (await this.receiveAndCommit(count, request)).map(({ body }) => body);
  }

  /** Receives and commits messages that match `expected`, in order, and asserts that no more are available. */
  async expectMessages(...expected: Partial<ReceivedMessage>[]): Promise<ReceivedMessage[]> {
    const received = await this.receiveAndCommit(expected.length);
    expect(received).toMatchObject(expected);
    await this.expectNoMessages();
    return received;
  }

  async expectNoMessages(request: ReceiveRequest = {}): Promise<void> {
    expect(await this.api.receive(this.queue, request)).toBeUndefined();
  }

  async getState(group: string): Promise<string> {
    return (await this.api.getState(this.queue, group)).state;
  }

  putState(group: string, state: string) {
    return this.api.putState(this.queue, group, { state });
  }

  activate(mode: 'push' | 'pull', options: Partial<ActivationInput> = {}): Promise<void> {
    return this.admin.setActivation(this.queue, { target: this.context.activationTargets[mode], mode, ...options });
  }

  /** Waits until the queue has exactly `count` dead letters, and returns them in sequence order. */
  waitForDeadLetters(count: number): Promise<DeadLetterView[]> {
    return this.context.waitUntil(async () => {
      const messages = await collectPages('messages', (cursor) => this.admin.setAside(this.queue, { cursor }));
      expect(messages.length).toBe(count);
      return messages.sort((a, b) => a.sequence - b.sequence);
    });
  }
}

/** A received batch and its lock. */
export class LockedBatch {
  readonly messages: ReceivedMessage[];
  readonly bodies: unknown[];
  /** The receiving endpoint of the first message. */
  readonly endpoint: TestEndpoint;

  constructor(
    readonly service: TestService,
    readonly batch: Batch,
  ) {
    this.messages = batch.messages.map((message) => ({
      ...message,
      body: JSON.parse(message.body),
      raw: message.body,
      endpoint: new TestService(service.context, service.access, message.service, service.queue).getEndpoint(
        message.conversation,
      ),
    }));
    this.bodies = this.messages.map(({ body }) => body);
    this.endpoint = (this.messages[0] as ReceivedMessage).endpoint;
  }

  async commit(decision: Decision = {}, options?: CommitOptions) {
    return (
      await this.service.api.commit(
        this.service.queue,
        {
          lock: this.batch.lock,
          ...decision,
          ...(decision.actions && { actions: this.service.context.addContractNames(decision.actions) }),
        },
        options,
      )
    ).results;
  }

  rollback(request: Omit<RollbackRequest, 'lock'> = {}): Promise<void> {
    return this.service.api.rollback(this.service.queue, { lock: this.batch.lock, ...request });
  }

  fail(): Promise<void> {
    return this.rollback({ error: 'the handler threw' });
  }

  renew(lockFor?: Duration) {
    return this.service.api.renew(this.service.queue, { lock: this.batch.lock, lockFor });
  }
}
