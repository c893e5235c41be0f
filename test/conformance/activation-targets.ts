// The functions that the suite activates. They do not use the client library, and they report what they received
// through the broker, so a case works the same whether they run in its process or in Lambda.
import { setTimeout as sleep } from 'node:timers/promises';
import type { PullEvent } from '../../src/protocol/activation.ts';
import type { BrokerApi } from '../../src/protocol/broker-api.ts';

/** Instructions to `handlePush` in a message body. With none, it replies with an echo. */
export interface HandlerInstructions {
  /** Sleep for this long, in real time. */
  workMs?: number;
  /** Send no reply. */
  skipReply?: boolean;
  /** Throw, which fails the whole batch. */
  crash?: boolean;
  /** Report a failure until this attempt. */
  failUntil?: number;
  /** On the first attempt, return this in place of a commit request; `nothing` returns nothing. */
  response?: unknown;
  /** Reply with this count minus one. At 0, send the state to the service named by `observer`. */
  remainingHops?: number;
  /** Set a timer this many times in a row, and then reply with the state. */
  remainingTimers?: number;
  observer?: string;
}

interface PushEvent {
  state: { handled?: number; remainingTimers?: number } | null;
  attempt: number;
  messages: { conversation: string; type: string; body: HandlerInstructions | null }[];
}

const buildSendAction = (conversation: string, body: unknown) => ({ send: { conversation, messages: [{ body }] } });

/** The push target: the event and the response are plain JSON values. Its state counts the messages handled. */
export async function handlePush({ state, attempt, messages }: PushEvent): Promise<unknown> {
  const startedAt = Date.now();
  const nextState = { handled: 0, remainingTimers: 0, ...state };
  const actions: unknown[] = [];
  for (const [index, { conversation, type, body }] of messages.entries()) {
    const instructions = body ?? {};
    if (instructions.crash) throw new Error('crashed on request');
    if (instructions.response !== undefined && attempt === 1)
      return instructions.response === 'nothing' ? undefined : instructions.response;
    if ((index === 0 ? attempt : 1) < (instructions.failUntil ?? 0)) {
      return { count: index, actions, ...(index > 0 && { state: nextState }), error: 'failed on request' };
    }
    if (instructions.workMs) await sleep(instructions.workMs);
    nextState.handled += 1;

    if (type === 'parley.End') actions.push({ end: { conversation } });
    else if (type === 'parley.Timer' || instructions.remainingTimers) {
      nextState.remainingTimers = instructions.remainingTimers ?? nextState.remainingTimers - 1;
      actions.push(
        nextState.remainingTimers > 0
          ? { timer: { conversation, after: 0 } }
          : buildSendAction(conversation, nextState),
      );
    } else if (instructions.remainingHops)
      actions.push(buildSendAction(conversation, { ...instructions, remainingHops: instructions.remainingHops - 1 }));
    else if (instructions.remainingHops === 0)
      actions.push({ begin: { to: instructions.observer, messages: [{ body: nextState }], end: true } });
    else if (!instructions.skipReply && !type.startsWith('parley.')) {
      const report = {
        echo: body,
        attempt,
        batch: messages.length,
        handled: nextState.handled,
        startedAt,
        finishedAt: Date.now(),
      };
      actions.push(buildSendAction(conversation, report));
    }
  }
  return { state: nextState, actions };
}

/**
 * Creates the pull target, for a queue named after its service. It sends each invocation's event to the service
 * `<queue>.log`, then replies to every message. On a queue whose name starts with `Idle` it returns without receiving.
 */
export function createPullHandler(api: BrokerApi): (event: PullEvent) => Promise<void> {
  return async (event) => {
    const { queue } = event;
    const logBegin = { to: `${queue}.log`, messages: [{ body: JSON.stringify(event) }], end: true };
    await api.transact(queue, { actions: [{ begin: logBegin }] });
    if (queue.startsWith('Idle')) return;

    for (let batch = await api.receive(queue, {}); batch; batch = await api.receive(queue, {})) {
      const actions = batch.messages.map(({ conversation, body }) => ({
        send: { conversation, messages: [{ body: `{"echo":${body}}` }] },
      }));
      await api.commit(queue, { lock: batch.lock, actions });
    }
  };
}
