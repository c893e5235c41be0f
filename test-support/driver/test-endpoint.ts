import { expect } from 'vitest';
import type { Action, EndError, OutgoingMessage, TimerRequest } from '../../src/protocol/requests.ts';
import type { MessageStatus } from '../../src/protocol/responses.ts';
import type { BrokerAccess, DriverContext } from './deployment.ts';

/** The part of `TestService` that its endpoints use. */
interface EndpointOwner extends Pick<BrokerAccess, 'api' | 'admin'> {
  name: string;
  context: DriverContext;
  transact(actions: Action[]): Promise<unknown[]>;
}

/** One endpoint of a conversation. The `build` methods return actions for a transaction or a commit. */
export class TestEndpoint {
  readonly #service: EndpointOwner;

  constructor(
    service: EndpointOwner,
    readonly conversation: string,
  ) {
    this.#service = service;
  }

  buildSendAction(messages: OutgoingMessage[]): Action {
    return { send: { conversation: this.conversation, messages } };
  }

  buildEndAction(error?: EndError): Action {
    return { end: { conversation: this.conversation, error } };
  }

  buildTimerAction(timer: TimerRequest): Action {
    return { timer: { conversation: this.conversation, ...timer } };
  }

  buildMoveAction(group: string): Action {
    return { move: { conversation: this.conversation, group } };
  }

  /** Returns the sequence numbers, once the messages have reached the other service's broker. */
  async send(messages: OutgoingMessage[]): Promise<number[]> {
    const [result] = await this.#service.transact([this.buildSendAction(messages)]);
    const { sent } = result as { sent: { sequence: number }[] };
    await this.waitForTransfer(sent);
    return sent.map(({ sequence }) => sequence);
  }

  end(error?: EndError) {
    return this.#service.transact([this.buildEndAction(error)]);
  }

  setTimer(timer: TimerRequest) {
    return this.#service.transact([this.buildTimerAction(timer)]);
  }

  move(group: string) {
    return this.#service.transact([this.buildMoveAction(group)]);
  }

  getView() {
    return this.#service.api.conversation(this.#service.name, this.conversation);
  }

  getStatus(sequence: number) {
    return this.#service.api.status(this.#service.name, this.conversation, sequence);
  }

  retry() {
    return this.#service.admin.retry(this.#service.name, this.conversation);
  }

  skip() {
    return this.#service.admin.skip(this.#service.name, this.conversation);
  }

  /** Waits until the message that this endpoint sent as `sequence` has `status`. */
  waitForStatus(sequence: number, status: MessageStatus['status'], reason?: MessageStatus['reason']): Promise<void> {
    return this.#service.context.waitUntil(async () => {
      expect(await this.getStatus(sequence)).toMatchObject({ status, ...(reason && { reason }) });
    });
  }

  /** With two brokers, waits until the last of `sent` is no longer in transit. */
  async waitForTransfer(sent: { sequence: number }[]): Promise<void> {
    const { context } = this.#service;
    const lastSent = sent.at(-1);
    if (!lastSent || context.initiatorBroker === context.targetBroker) return;
    await context.waitUntil(async () =>
      expect((await this.getStatus(lastSent.sequence)).status).not.toBe('in_transit'),
    );
  }
}
