import type { Action, OutgoingMessage } from '../../../src/protocol/requests.ts';
import type { Workload } from './workload.ts';

/** Large enough that the body is stored as a blob. */
const PADDING = 'x'.repeat(50_000);

export function buildMessage(workload: Workload, type?: string): OutgoingMessage {
  const tag = workload.createId();
  if (workload.shouldUse('poison', 0.1))
    workload.poisonTags.set(tag, workload.shouldUse('lockExpiries', 0.5) ? 'crashes' : 'throws');
  const padding = workload.shouldUse('largeBodies', 0.15) ? PADDING : '';
  return {
    type: type ?? (workload.shouldUse('replies', 0.4) ? 'Ask' : workload.shouldUse('expiry', 0.5) ? 'Offer' : 'Note'),
    // Parsing and re-serializing this JSON would change it, so the model detects a broker that does.
    body: `{"tag" : ${tag},"id":9007199254740993, "price":1.10,"padding":"${padding}"}`,
  };
}

function buildMessages(workload: Workload): OutgoingMessage[] {
  return Array.from({ length: workload.shouldUse('batches', 0.5) ? workload.random.int(2, 4) : 1 }, () =>
    buildMessage(workload),
  );
}

/** It always includes a message, from which the model learns the target's handle. */
export function buildBeginAction(workload: Workload, service: string, hasHandle = true): Action {
  const { random, plan } = workload;
  const otherServices = plan.services.filter((name) => name !== service);
  const to = otherServices.length === 0 || random.chance(0.1) ? service : random.pick(otherServices);
  const conversation = hasHandle ? `c${workload.createId()}` : undefined;
  if (conversation) workload.addEndpoint({ service, conversation });
  return {
    begin: {
      to,
      conversation,
      messages: buildMessages(workload),
      group: workload.shouldUse('groups', 0.5) ? random.pick(plan.groups) : undefined,
      targetGroup: plan.queues[to].hasNamedGroups ? random.pick(plan.groups) : undefined,
      priority: workload.shouldUse('priorities', 0.7) ? random.pick([1, 5, 9]) : undefined,
      lifetime: workload.shouldUse('lifetimes', 0.5) ? pickDelaySeconds(workload) : undefined,
      end: workload.shouldUse('fireAndForget', 0.4) || undefined,
    },
  };
}

export function buildEndAction(workload: Workload, conversation: string): Action {
  const error = workload.random.chance(0.3) ? { code: 'gave_up', description: 'As planned.' } : undefined;
  return { end: { conversation, error } };
}

/** A random timer, move, end or send on an open conversation. */
export function buildRandomAction(workload: Workload, conversation: string): Action {
  const { random, plan } = workload;
  if (workload.shouldUse('timers', 0.35)) {
    const after = random.chance(0.2) ? null : pickDelaySeconds(workload);
    return { timer: { conversation, name: random.pick([undefined, undefined, 'nudge']), after } };
  }
  if (workload.shouldUse('moves', 0.25)) return { move: { conversation, group: random.pick(plan.groups) } };
  if (workload.shouldUse('ends', 0.25)) return buildEndAction(workload, conversation);
  return { send: { conversation, messages: buildMessages(workload) } };
}

/** Usually due during the fault phase, and sometimes hours later. */
function pickDelaySeconds({ random, plan }: Workload): number {
  const isDistant = !plan.isLossless && random.chance(0.05);
  return Math.floor(isDistant ? random.logUniform(1000, 100_000) : random.logUniform(1, 2 + plan.paceMs / 200));
}
