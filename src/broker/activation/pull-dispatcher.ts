import { refs } from '../../core/records/keys.ts';
import type { TargetOutcome } from '../../ports/invoker.ts';
import { type Activation, PULL_THROTTLED_RESPONSE, type PullEvent } from '../../protocol/activation.ts';
import { toMs } from '../../protocol/duration.ts';
import type { QueueDispatcher } from './queue-dispatcher.ts';
import { type ReaderSession, recordIdleTarget, recordProgress, runReaderSession } from './reader-session.ts';

/** Invokes a target that calls `receive` itself. If no waiting group has changed when it returns, it counts as idle. */
export const pullDispatcher: QueueDispatcher<Activation> = {
  dispatch: (reader, activation) =>
    runReaderSession(reader, activation, { acceptsHandoff: false, deliver: deliverByPull }),
};

async function deliverByPull(session: ReaderSession): Promise<void> {
  const {
    runtime,
    slotClaim: { queue },
    activation,
    groups,
    windowEnd,
  } = session;
  if (!(await session.shouldContinue())) return;
  const readWaitingSortKeys = async (): Promise<(string | undefined)[]> => {
    const items = await runtime.ports.store.get(groups.map((group) => refs.group({ queue, group }).key));
    return items.map((item) => (item?.ready?.lockInfo === undefined ? item?.ready?.sort : undefined));
  };
  const before = await readWaitingSortKeys();
  const timeoutMs = toMs(activation.timeout);
  const event: PullEvent = {
    queue,
    groups,
    timeoutSeconds: Math.min(timeoutMs, windowEnd - runtime.ports.now()) / 1000,
  };
  const invoke = (remainingMs: number): Promise<TargetOutcome> =>
    runtime.ports.invoker.invokeTarget(activation.target, JSON.stringify(event), remainingMs).then(toPullOutcome);
  const outcome = await session.throttleHandler.invokeTarget(invoke, timeoutMs);
  if (session.throttleHandler.hasFailed) return;
  const after = await readWaitingSortKeys();
  const hadWaitingGroups = before.some((sort) => sort !== undefined);
  if ('unreachable' in outcome) session.failure = { error: `The target could not be invoked: ${outcome.unreachable}` };
  else if (!hadWaitingGroups || before.some((sort, index) => sort !== after[index])) await recordProgress(session);
  else recordIdleTarget(session, 'crashed' in outcome ? 'failedWithoutReceive' : 'returnedWithoutReceive');
}

function toPullOutcome(outcome: TargetOutcome): TargetOutcome {
  const isThrottled =
    'response' in outcome && outcome.response.replace(/\s/g, '') === JSON.stringify(PULL_THROTTLED_RESPONSE);
  return isThrottled ? { throttled: 'Its calls to the broker were throttled.' } : outcome;
}
