import type { Item } from '../../../src/ports/store.ts';
import { MAX_INDEX_LAG_MS } from '../../../test-support/simulated-aws/tables.ts';
import { sweepWhenDue } from '../drain.ts';
import { hasPendingWork, listStoredEndpoints } from '../stored-records.ts';
import { listDeadLetters } from '../workload/operator.ts';
import type { Callers } from './callers.ts';
import type { Environment } from './environment.ts';
import type { Audit, ConversationSummary, HandlerRun } from './history.ts';
import { drainQueue } from './workers.ts';

/** With the faults stopped: drains the server's queue, reads every reply again, then ends every conversation. */
export async function auditBroker(environment: Environment, callers: Callers): Promise<Audit> {
  const { history, scheduler } = environment;
  // Late calls and writes arrive, locks and reservations expire, and the indexes catch up.
  await scheduler.sleep(MAX_INDEX_LAG_MS);
  await drainQueues(environment, ['Server']);

  const conversations = listConversations(environment);
  const firstCallId = history.calls.length;
  await repeatReads(environment, callers, conversations);
  for (const { initiatorHandle, isInitiatorEnded } of conversations) {
    if (!isInitiatorEnded) await callers.endByHandle(initiatorHandle);
  }
  await drainQueues(environment, ['Server', 'Client']);

  const deadLetters = await listAllDeadLetters(environment);
  return { conversations, firstCallId, deadLetters, committedRuns: getCommittedRuns(environment) };
}

async function drainQueues(environment: Environment, queues: ('Client' | 'Server')[]): Promise<void> {
  const { deployment } = environment.fixture;
  const isUnread = ({ key }: Item): boolean => !queues.includes('Client') && key.partition.startsWith('G#Client#');
  // The copy of a large reply is due when it expires, after 7 days.
  const isCopy = ({ key }: Item): boolean => key.sort.startsWith('T#');
  for (let sweepCount = 0; ; sweepCount++) {
    for (const queue of queues) await drainQueue(environment, queue);
    const pending = deployment.store.tables
      .listAll()
      .filter((item) => hasPendingWork(item) && !isUnread(item) && !isCopy(item));
    if (pending.length === 0 && deployment.runningCount === 0) return;
    await sweepWhenDue(deployment, pending, sweepCount, 'liveness');
  }
}

/** Repeats every keyed `receive` and `request`, and awaits the reply to every request that a handler committed. */
async function repeatReads(environment: Environment, callers: Callers, conversations: ConversationSummary[]) {
  const getInitiatorHandle = ({ conversation }): string =>
    conversations.find(({ targetHandle }) => targetHandle === conversation).initiatorHandle;
  const keyedCalls = new Map(environment.history.calls.filter(({ key }) => key).map((call) => [call.key, call]));
  for (const { message } of getCommittedRuns(environment).filter(({ message }) => message.type === 'Ask')) {
    const initiatorHandle = getInitiatorHandle(message);
    const { tag } = message.body;
    const readReply = () => callers.awaitReply(initiatorHandle, tag, message.sequence);
    let call = await readReply();
    if (call.error?.notice?.type === 'parley.ReplyTimeout') call = await readReply();
    const { key } =
      keyedCalls.values().find((keyedCall) => keyedCall.kind === 'request' && keyedCall.tag === tag) ?? {};
    if (key && call.outcome === 'returned') await callers.requestReply(initiatorHandle, tag, key);
  }
  // A ping may take an earlier note before its own handler has run, so it is read again even if it was discarded.
  for (const message of [
    ...getCommittedRuns(environment).map((run) => run.message),
    ...(await listAllDeadLetters(environment)),
  ]) {
    if (message.type !== 'Ping') continue;
    await callers.awaitReply(getInitiatorHandle(message), undefined, message.sequence, 'awaitPing');
  }
  for (const { kind, handle, key } of keyedCalls.values()) {
    if (kind === 'receive') await callers.receiveWithKey(handle, key);
  }
}

/** Reads the store, since no caller knows the handle of a conversation whose begin got no response. */
function listConversations({ fixture }: Environment): ConversationSummary[] {
  const endpoints = listStoredEndpoints(fixture.deployment);
  return endpoints
    .filter(({ role }) => role === 'initiator')
    .map(({ handle, opposite, ended }) => ({
      initiatorHandle: handle,
      targetHandle: opposite.handle,
      isInitiatorEnded: ended !== undefined,
      targetSentCount: endpoints.find(({ id }) => id === opposite.id).lastSentSequence,
    }));
}

function listAllDeadLetters({ fixture }: Environment): Promise<Audit['deadLetters']> {
  return listDeadLetters(['Server', 'Client'], (read) => fixture.deployment.pickServer().execute(read));
}

function getCommittedRuns({ history, fixture }: Environment): HandlerRun[] {
  return history.handlerRuns.filter(({ rowId }) => fixture.deployment.store.userRows.has(rowId));
}
