import type { BatchResult } from '../../consumer/drain.ts';
import type { UserWrite } from '../../protocol/broker-api.ts';
import type { Action, Decision } from '../../protocol/requests.ts';
import type { Batch, Message } from '../../protocol/responses.ts';
import { splitLongSends } from '../messages/action-buffer.ts';
import { getEndpointKey } from './commit-limits.ts';
import type { HandlerInvocation } from './context.ts';

/** Accumulates the effects of the messages handled so far. */
export class CommitBuilder {
  count = 0;
  state: string;
  /** Endpoints that a handler ended or moved. Their later messages must not be handled in this batch. */
  readonly departedEndpoints = new Map<string, 'ended' | 'moved'>();
  readonly #batch: Batch;
  readonly #actions: Action[] = [];
  readonly #writes: UserWrite[] = [];
  readonly #unhandled: string[] = [];

  constructor(batch: Batch) {
    this.#batch = batch;
    this.state = batch.state;
  }

  add(message: Message, { buffer, unhandled }: HandlerInvocation, state: string): void {
    const service = message.service === this.#batch.messages[0]?.service ? undefined : message.service;
    for (const action of buffer.actions) {
      const { send, end, move } = action;
      if (end) this.departedEndpoints.set(getEndpointKey(message.service, end.conversation), 'ended');
      if (move) this.departedEndpoints.set(getEndpointKey(message.service, move.conversation), 'moved');
      const lastAction = this.#actions.at(-1);
      if (send && lastAction?.send?.conversation === send.conversation && lastAction.service === service) {
        lastAction.send.messages.push(...send.messages);
      } else this.#actions.push(service ? { ...action, service } : action);
    }
    this.#writes.push(...buffer.writes);
    if (unhandled) this.#unhandled.push(message.id);
    this.state = state;
    this.count++;
  }

  build(outcome: Pick<Decision, 'error' | 'retryAfter'>): BatchResult {
    const decision: Decision = {
      count: this.count,
      ...(this.state !== this.#batch.state && { state: this.state }),
      ...(this.#actions.length > 0 && { actions: splitLongSends(this.#actions) }),
      ...(this.#unhandled.length > 0 && { unhandled: this.#unhandled }),
      ...outcome,
    };
    return this.#writes.length > 0 ? { decision, writes: this.#writes } : { decision };
  }
}
