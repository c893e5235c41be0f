import type { Action, Decision } from '../../../src/protocol/requests.ts';
import type { Message } from '../../../src/protocol/responses.ts';
import { type Delivery, parseTag } from '../history.ts';
import { buildBeginAction, buildEndAction, buildMessage, buildRandomAction } from './actions.ts';
import type { Workload } from './workload.ts';

/** After this many deliveries handlers start no new work, so that a run terminates. */
const MAX_DELIVERIES = 30;

const isEndMessage = ({ type }: Message) => type === 'parley.End' || type === 'parley.Error';

/** A handler's decision for a batch. Undefined if the handler crashes. */
export function handleBatch(workload: Workload, delivery: Delivery): (Decision & { count: number }) | undefined {
  const { random } = workload;
  const { messages } = delivery;
  for (const received of messages) workload.addEndpoint(received);

  const getPoisonKind = ({ sequence, body }: Message) =>
    sequence > 0 ? workload.poisonTags.get(parseTag(body)) : undefined;
  if (messages.some((received) => getPoisonKind(received) === 'crashes') || workload.shouldUse('lockExpiries', 0.1))
    return undefined;
  const poisonIndex = messages.findIndex(getPoisonKind);
  const commitFirst = (count: number, outcome: Decision = {}) => ({
    ...buildEffects(workload, messages.slice(0, count)),
    count,
    ...outcome,
  });
  if (poisonIndex >= 0) return commitFirst(poisonIndex, { error: 'Poison.' });

  const partialCount = workload.plan.uses.partialCommits ? random.int(0, messages.length - 1) : 0;
  if (workload.shouldUse('failures', 0.2)) return commitFirst(partialCount, { error: 'A transient failure.' });
  if (workload.shouldUse('failures', 0.1)) return commitFirst(partialCount, { retryAfter: random.int(1, 3) });
  return commitFirst(workload.shouldUse('partialCommits', 0.3) ? partialCount : messages.length);
}

function buildEffects(workload: Workload, handled: Message[]): Decision {
  if (handled.length === 0) return {};
  const { random, plan, history } = workload;
  const actions: Action[] = [];
  const unhandled: string[] = [];
  const conversationsToEnd = new Set(handled.filter(isEndMessage).map(({ conversation }) => conversation));
  const mayStartWork = workload.isFaultPhase && history.deliveries.length < MAX_DELIVERIES;

  for (const { id, service, conversation, type, sequence } of handled) {
    if (workload.shouldUse('unhandled', 0.15)) unhandled.push(id);
    else if (conversationsToEnd.has(conversation) || type === 'parley.Undelivered') continue;
    else if (type === 'Ask' && random.chance(0.6)) {
      actions.push({ send: { conversation, messages: [{ ...buildMessage(workload, 'Answer'), replyTo: sequence }] } });
    } else if (mayStartWork && random.chance(0.35)) {
      const action = workload.shouldUse('transactions', 0.25)
        ? buildBeginAction(workload, service)
        : buildRandomAction(workload, conversation);
      if (action.end) conversationsToEnd.add(conversation);
      else actions.push(action);
    }
  }
  for (const conversation of conversationsToEnd) actions.push(buildEndAction(workload, conversation));

  const changesState = plan.uses.state && random.chance(0.8);
  const state = changesState ? (random.chance(0.1) ? 'null' : `{"by" : ${workload.createId()}}`) : undefined;
  return { actions, state, unhandled: unhandled.length > 0 ? unhandled : undefined };
}
