import type { Action, OutgoingMessage } from '../../../src/protocol/requests.ts';
import type { Batch, TransactionResponse } from '../../../src/protocol/responses.ts';
import type { Random } from '../../../test-support/simulated-aws/random.ts';
import type { BrokerNode } from './broker-node.ts';
import type { Plan } from './plan.ts';

const ENDED_CODES = ['conversation_ended', 'peer_ended', 'lifetime_expired', 'unknown_conversation'];

/** The services' application code. Every body is unique, so that the model can trace its message. */
export class Workload {
  readonly plan: Plan;
  readonly random: Random;
  isFaultPhase = true;
  #lastId = 0;
  #commitCount = 0;

  constructor(plan: Plan, random: Random) {
    this.plan = plan;
    this.random = random;
  }

  async beginConversation(node: BrokerNode, service: string, to: string): Promise<string | undefined> {
    const { uses, deadlineSeconds } = this.plan;
    const begin = {
      to,
      contract: 'Test',
      messages: this.#buildMessages(node),
      priority: this.random.pick([undefined, 9]),
      lifetime: uses.lifetimes && this.random.chance(0.3) ? 2 * deadlineSeconds : undefined,
      end: uses.fireAndForget && this.random.chance(0.3),
    };
    return (await this.transact(node, service, [{ begin }]))?.results[0].conversation;
  }

  /** One send or end, outside a commit. */
  async sendOrEnd(node: BrokerNode, service: string, conversation: string): Promise<void> {
    const shouldEnd = this.plan.uses.ends && this.random.chance(0.25);
    const action = shouldEnd
      ? this.#buildEndAction(conversation)
      : { send: { conversation, messages: this.#buildMessages(node) } };
    await this.transact(node, service, [action]);
  }

  async transact(node: BrokerNode, service: string, actions: Action[]): Promise<TransactionResponse | undefined> {
    const idempotencyKey = `key-${++this.#lastId}`;
    const response = await node.callWithRetries(
      ({ api }) => api.transact(service, { actions }, { idempotencyKey }),
      ...ENDED_CODES,
    );
    if (response) recordSent(node, service, actions, response);
    return response;
  }

  /** Receives and commits one batch. Returns false if there was none. */
  async processBatch(node: BrokerNode, queue: string): Promise<boolean> {
    const batch = await node.callWithRetries(({ api }) =>
      api.receive(queue, { max: this.random.int(1, 4), lockFor: 5 }),
    );
    if (!batch) return false;
    const { actions, unhandled } = this.#handleBatch(batch);
    const request = { lock: batch.lock, actions, unhandled };
    // A commit releases its lock before it responds, so the next commit on the group can respond before it.
    const commitIndex = this.#commitCount++;
    const response = await node.callWithRetries(({ api }) => api.commit(queue, request), 'lock_lost');
    if (!response) return true;
    for (const message of batch.messages) {
      const { received } = node.getHistory(queue, message.conversation);
      const insertionIndex = received.findLastIndex((other) => other.commitIndex <= commitIndex) + 1;
      received.splice(insertionIndex, 0, { ...message, unhandled: unhandled.includes(message.id), commitIndex });
    }
    recordSent(node, queue, actions, response);
    return true;
  }

  #handleBatch({ messages }: Batch): { actions: Action[]; unhandled: string[] } {
    const { random, plan, isFaultPhase } = this;
    const actions: Action[] = [];
    const unhandled: string[] = [];
    const conversationsToEnd = new Set<string>();
    for (const { id, conversation, type, sequence } of messages) {
      if (sequence && plan.uses.unhandled && random.chance(0.15)) unhandled.push(id);
      else if (type === 'Ask' || (sequence && isFaultPhase && random.chance(0.4))) {
        const reply = type === 'Ask' ? { type: 'Answer', replyTo: sequence } : { type: 'Note' };
        actions.push({ send: { conversation, messages: [{ ...reply, body: this.#buildBody() }] } });
      }
      // An endpoint that has received End may stay open for a long time, and must still be notified of a restore.
      const endProbability =
        type === 'parley.Error' ? 1 : type === 'parley.End' ? 0.5 : plan.uses.ends && isFaultPhase ? 0.1 : 0;
      if (random.chance(endProbability)) conversationsToEnd.add(conversation);
    }
    return {
      actions: [...actions, ...Array.from(conversationsToEnd, (conversation) => this.#buildEndAction(conversation))],
      unhandled,
    };
  }

  #buildEndAction(conversation: string): Action {
    return { end: { conversation, error: this.random.chance(0.2) ? { code: 'no', description: 'No.' } : undefined } };
  }

  #buildMessages({ name }: BrokerNode): OutgoingMessage[] {
    const { uses } = this.plan;
    const types = ['Note', 'Note', uses.expiry && 'Offer', uses.replies && 'Ask'].filter(Boolean);
    const pickType = () =>
      uses.newType && name === 'a' && this.random.chance(0.1) ? 'Added' : this.random.pick(types);
    return Array.from({ length: this.random.int(1, 3) }, () => ({ type: pickType(), body: this.#buildBody() }));
  }

  #buildBody(): string {
    const padding = this.plan.uses.largeBodies && this.random.chance(this.plan.largeBodyRate) ? 'x'.repeat(50_000) : '';
    return `"m${++this.#lastId}${padding}"`;
  }
}

function recordSent(node: BrokerNode, service: string, actions: Action[], { results }: TransactionResponse): void {
  actions.forEach(({ begin, send }, actionIndex) => {
    const { conversation = send?.conversation, sent = [] } = results[actionIndex];
    if (!conversation) return;
    const { messages } = begin ?? send;
    node
      .getHistory(service, conversation)
      .sent.push(...sent.map(({ sequence }, messageIndex) => ({ sequence, body: messages[messageIndex].body })));
  });
}
