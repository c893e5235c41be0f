import type { Received } from '../../../../src/client/messages/types.ts';
import { assertInvariant } from '../../model/violation.ts';
import type { Audit, Call, History } from '../history.ts';
import type { Plan } from '../plan.ts';
import type { Body } from '../services.ts';
import { UNRESERVE_WAIT_MS } from './deadlines.ts';

/** In a fault-free run, a waiting caller gets its reply within this long of the reply's commit. */
const REPLY_LATENCY_MS = 5000;

/** A consumer other than the request's caller. Calls that share an idempotency key are one consumer. */
interface Consumption {
  consumer: string;
  message: Pick<Received, 'conversation' | 'sequence' | 'type' | 'id'> & { body: Body };
  consumedAt: number;
}

const awaitsReply = ({ kind }: Call): boolean => kind === 'request' || kind === 'awaitReply';

/** Every message to the initiator has exactly one consumer, and a reply's consumer is its caller. */
export function checkReplies(plan: Plan, { calls }: History, audit: Audit): void {
  const consumptions = listConsumptions(calls, audit);
  const callsByTag = Map.groupBy(calls.filter(awaitsReply), ({ tag }) => tag);
  for (const [id, group] of Map.groupBy(consumptions, ({ message }) => message.id)) {
    const consumers = [...new Set(group.map(({ consumer }) => consumer))];
    assertInvariant(
      consumers.length === 1,
      'exactly-once order',
      `message ${id} was delivered to ${consumers.join(' and ')}`,
    );
  }
  for (const [tag, tagCalls] of callsByTag) {
    const otherConsumption = consumptions.find(({ message }) => message.type === 'Answer' && message.body.tag === tag);
    checkRequest(plan, tag, tagCalls, otherConsumption, audit);
  }
  checkKeyedReceives(calls, audit);
  checkPings(calls);

  const consumed = [...calls.flatMap(({ messages }) => messages), ...consumptions.map(({ message }) => message)];
  for (const { initiatorHandle, targetSentCount } of audit.conversations) {
    for (let sequence = 1; sequence <= targetSentCount; sequence++) {
      const isConsumed = consumed.some(
        (message) => message.conversation === initiatorHandle && message.sequence === sequence,
      );
      assertInvariant(
        isConsumed,
        'durability',
        `no caller or handler can get message ${sequence} on ${initiatorHandle}`,
      );
    }
  }
}

function listConsumptions(calls: Call[], { committedRuns, deadLetters }: Audit): Consumption[] {
  return [
    ...calls
      .filter((call) => !awaitsReply(call) && call.kind !== 'awaitPing')
      .flatMap(({ id, key, messages, endedAt }) =>
        messages.map((message) => ({ consumer: key ?? `call ${id}`, message, consumedAt: endedAt })),
      ),
    ...committedRuns
      .filter(({ message }) => message.service === 'Client')
      .map(({ rowId, message, startedAt }) => ({ consumer: rowId, message, consumedAt: startedAt })),
    ...deadLetters
      .filter(({ service }) => service === 'Client')
      .map((deadLetter) => ({
        consumer: 'dead letter',
        message: { ...deadLetter, body: JSON.parse(deadLetter.body) },
        consumedAt: Infinity,
      })),
  ];
}

function checkRequest(
  plan: Plan,
  tag: number,
  calls: Call[],
  otherConsumption: Consumption | undefined,
  audit: Audit,
): void {
  const run = audit.committedRuns.find(({ message }) => message.type === 'Ask' && message.body.tag === tag);
  const [succeeded, failed] = [
    calls.filter(({ messages }) => messages[0]),
    calls.filter(({ messages }) => !messages[0]),
  ];
  for (const { id, messages } of succeeded) {
    const [{ type, body, replyTo }] = messages;
    const isOwn = type === 'Answer' && (body as Body).tag === tag && replyTo === run?.message.sequence;
    assertInvariant(isOwn, 'replies', `call ${id} for tag ${tag} returned ${messages[0].id}, which is not its reply`);
  }
  if (!run) return;

  // The reservation holds until a call for this request ends without the reply.
  const unreservedAt = Math.min(...failed.map(({ endedAt }) => endedAt)) - UNRESERVE_WAIT_MS - 1;
  if (otherConsumption)
    assertInvariant(
      otherConsumption.consumedAt >= unreservedAt,
      'replies',
      `${otherConsumption.consumer} got the reserved reply for tag ${tag}`,
    );
  // A take keeps a copy for the request's caller. So does a handler's commit, in a later write that a fault can lose.
  const [isDeadLettered, isCommitted] = [
    otherConsumption?.consumer === 'dead letter',
    otherConsumption?.consumer.startsWith('run-'),
  ];
  const hasCopy = !isDeadLettered && (!isCommitted || plan.isFaultFree);
  assertInvariant(
    !isDeadLettered || succeeded.length === 0,
    'replies',
    `a caller got the dead-lettered reply for tag ${tag}`,
  );
  const lastCall = calls.at(-1);
  assertInvariant(
    !hasCopy || succeeded.includes(lastCall),
    'replies',
    `the reply for tag ${tag} is lost: ${lastCall.error}`,
  );

  const waitingCall = failed.find(({ endedAt }) => endedAt > run.delivery.releasedAt + REPLY_LATENCY_MS);
  const isMissed =
    waitingCall && !waitingCall.error?.notice && waitingCall.endedAt > waitingCall.startedAt + REPLY_LATENCY_MS;
  const wasAvailable = plan.isFaultFree && !isDeadLettered && !isCommitted;
  assertInvariant(!(wasAvailable && isMissed), 'replies', `call ${waitingCall?.id} missed the reply for tag ${tag}`);
}

/** A `Ping` lists no replies, so any note can be its reply, except the reply to another ping. */
function checkPings(calls: Call[]): void {
  const pings = calls.filter(({ kind }) => kind === 'ping');
  for (const { id, tag, messages } of pings) {
    const repliedPing = pings.find((ping) => ping.tag === (messages[0]?.body as Body | undefined)?.tag);
    assertInvariant(
      !repliedPing || repliedPing.tag === tag,
      'replies',
      `call ${id} returned the reply to ping ${repliedPing?.tag}`,
    );
  }
}

function checkKeyedReceives(calls: Call[], { firstCallId }: Audit): void {
  const receives = calls.filter(({ kind, key }) => kind === 'receive' && key);
  for (const { key, messages } of receives.filter(({ id, messages }) => id < firstCallId && messages[0])) {
    const repeat = receives.findLast((call) => call.key === key);
    assertInvariant(
      repeat.messages[0]?.id === messages[0].id,
      'idempotency',
      `a repeat of ${key} did not return ${messages[0].id}`,
    );
  }
}
