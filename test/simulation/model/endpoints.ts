import type { Call } from '../history.ts';
import type { IndexedHistory, ModelEndpoint, ObservedMessage } from './indexed-history.ts';
import { isApplied, mayHaveApplied } from './outcomes.ts';

/** The calls that end `endpoint`, whether or not they applied. */
export function listEndCalls(endpoint: ModelEndpoint): Call[] {
  return endpoint.actions.filter(({ end, begin }) => end || begin?.end).map(({ call }) => call);
}

/**
 * Whether the broker may have counted a failure against `endpoint`. A fault can leave a lock that no reader received.
 */
export function mayHaveFailures({ plan }: IndexedHistory, endpoint: ModelEndpoint): boolean {
  const isFullyCommitted = ({ calls, messages }) =>
    calls.some((call: Call) => call.kind === 'commit' && isApplied(call) && call.count === messages.length);
  return (
    !plan.isLossless ||
    [...endpoint.observedMessages.values()].some(({ deliveries }) => !deliveries.every(isFullyCommitted))
  );
}

export function mayBeEndedAsPoison(indexed: IndexedHistory, endpoint: ModelEndpoint): boolean {
  return indexed.plan.queues[endpoint.service].onPoison === 'end' && mayHaveFailures(indexed, endpoint);
}

export function mayHaveEnded(
  indexed: IndexedHistory,
  endpoint: ModelEndpoint,
  time: number,
  excludedCall?: Call,
): boolean {
  const mayHaveEndedIt = (call: Call) => call !== excludedCall && mayHaveApplied(call) && call.startedAt < time;
  return listEndCalls(endpoint).some(mayHaveEndedIt) || mayBeEndedAsPoison(indexed, endpoint);
}

export function hasEnded(endpoint: ModelEndpoint, time: number): boolean {
  return listEndCalls(endpoint).some((call) => isApplied(call) && call.endedAt < time);
}

/** The earliest scheduler time at which a skewed clock can show that `seconds` have passed since `call`. */
export function getEarliestDueTime({ plan }: IndexedHistory, call: Call, seconds: unknown): number {
  return call.startedAt + Number(seconds) * 1000 - 2 * plan.skewMs - 2;
}

export function mayHaveExpired(
  indexed: IndexedHistory,
  { beginCall, beginRequest }: ModelEndpoint,
  time: number,
): boolean {
  return beginRequest.lifetime !== undefined && getEarliestDueTime(indexed, beginCall, beginRequest.lifetime) <= time;
}

/** Whether a commit may have consumed it, or it is a dead letter. */
export function isHandledOrDeadLettered({ commits, deadLetter }: ObservedMessage): boolean {
  return deadLetter !== undefined || commits.some(mayHaveApplied);
}

export function listSystemMessages(endpoint: ModelEndpoint, ...types: string[]): (ObservedMessage & { body })[] {
  const systemMessages = [...endpoint.observedMessages.values()].filter(({ message }) => types.includes(message.type));
  return systemMessages.map((systemMessage) => ({ ...systemMessage, body: JSON.parse(systemMessage.message.body) }));
}
