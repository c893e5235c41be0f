import { type Served, serve } from '../../../src/client/serve.ts';
import { isProblem } from '../../../src/protocol/errors.ts';
import { FAULT_ERROR_PATTERN } from '../fixture.ts';
import { buildUserWrites } from '../workload/workload.ts';
import type { ClientProcess } from './client-process.ts';
import type { Environment } from './environment.ts';
import type { HandlerRun } from './history.ts';

const LARGE_PADDING = 'x'.repeat(50_000);
const OUTCOMES_BY_ABORT_REASON = { TimeoutError: 'timedOut', AbortError: 'aborted', ParleyError: 'lockLost' } as const;

/** What handlers and `onError` throw on purpose. */
export class InjectedError extends Error {}

/** The handlers of one worker process. `parley.End` and the other system messages keep the library's defaults. */
export function serveQueue(
  environment: Environment,
  client: ClientProcess,
  queue: 'Client' | 'Server',
  timeoutMs: number,
): Served {
  const { services, history, scheduler, random, plan, fixture } = environment;

  /** Records the run, and delays, fails or hangs it at random. `applyEffects` comes first, so a failure must undo it. */
  const instrument =
    (applyEffects: (run: HandlerRun, ctx) => void = () => {}) =>
    async (message, ctx): Promise<void> => {
      const delivery = [...history.deliveries.values()].findLast(
        ({ processId, messages }) => processId === client.id && messages.some(({ id }) => id === message.id),
      );
      const [rowId, startedAt] = [`run-${environment.createId()}`, scheduler.now];
      const run: HandlerRun = { rowId, message, delivery, startedAt, deadlineAt: startedAt + timeoutMs };
      history.handlerRuns.push(run);
      const finishRun = (outcome: HandlerRun['outcome']): void => {
        if (run.outcome) return;
        Object.assign(run, { outcome, endedAt: scheduler.now });
        fixture.tracer?.log(`client ${client.id}`, rowId, message.type, message.id, outcome);
        fixture.countEvent(`handler ${outcome}`);
      };
      const onAbort = (): void => finishRun(OUTCOMES_BY_ABORT_REASON[ctx.signal.reason.name]);
      ctx.signal.addEventListener('abort', onAbort);
      void client.crashed.then(() => finishRun('crashed'));
      ctx.write(...buildUserWrites({ rowId }));
      applyEffects(run, ctx);

      const canFail = queue === 'Server';
      if (canFail && environment.shouldUse('hangingHandlers', 0.15)) await new Promise(() => {});
      const maxDelayMs = canFail ? 60_000 : timeoutMs / 2;
      if (environment.shouldUse('slowHandlers', 0.4)) await client.runtime.sleep(random.logUniform(10, maxDelayMs));
      ctx.signal.removeEventListener('abort', onAbort);
      const isPoison = message.type === 'Job' && message.body.tag === environment.poisonTag;
      const fails =
        isPoison || environment.isDependencyDown || (canFail && environment.shouldUse('throwingHandlers', 0.2));
      finishRun(fails ? 'threw' : 'returned');
      if (fails) throw new InjectedError('The handler failed.');
    };

  function sendReply({ message: { body } }: HandlerRun, ctx): void {
    for (let count = 0; count < body.noteCount; count++) ctx.reply('Note', { tag: body.tag });
    ctx.reply('Answer', { tag: body.tag, padding: environment.shouldUse('largeBodies', 0.2) ? LARGE_PADDING : '' });
  }

  /** A timer's name holds the delays of the timers that follow it. */
  function setNextTimer(run: HandlerRun, ctx): void {
    const { type, body } = run.message;
    const [tag, seconds, ...rest] = type === 'Job' ? [body.tag, ...(body.timerSeconds ?? [])] : JSON.parse(body.name);
    if (seconds === undefined) return;
    run.timer = { name: JSON.stringify([tag, ...rest]), seconds };
    ctx.timer({ name: run.timer.name, after: seconds });
  }

  function onError(error): Promise<never> | undefined {
    const isInjected = error instanceof InjectedError || error.name === 'TimeoutError';
    const isFromFault = isProblem(error, 'busy', 'unavailable') || FAULT_ERROR_PATTERN.test(error.message);
    if (!isInjected && !isProblem(error, 'lock_lost') && (plan.isFaultFree || !isFromFault)) scheduler.fail(error);
    if (plan.onError === 'throws') throw new InjectedError('onError threw.');
    return plan.onError === 'rejects' ? Promise.reject(new InjectedError('onError rejected.')) : undefined;
  }

  if (queue === 'Client') return serve(services.client, { Answer: instrument(), Note: instrument() }, { onError });
  const handlers = {
    Ask: instrument(sendReply),
    Ping: instrument(({ message }, ctx) => ctx.reply('Note', message.body)),
    Job: instrument(setNextTimer),
    'parley.Timer': instrument(setNextTimer),
  };
  return serve(services.server, handlers, { onError });
}
