import { addAbortListener } from 'node:events';
import type { BatchResult } from '../../consumer/drain.ts';
import { formatError, ParleyError, quoteText } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import type { Batch, Message } from '../../protocol/responses.ts';
import { type Runtime, systemRuntime } from '../calls/runtime.ts';
import { decodeMessage, listContractRoles } from '../messages/bodies.ts';
import { CommitBuilder } from './commit-builder.ts';
import { CommitSizeTracker, getEndpointKey } from './commit-limits.ts';
import { type BatchScope, createHandlerInvocation, type HandlerInvocation } from './context.ts';
import { GroupState } from './group-state.ts';
import { getHandler, type ServiceBinding } from './service-binding.ts';

export interface ProcessBatchOptions {
  /** Called before each message. True commits the handled messages and releases the rest, with no failure counted. */
  shouldStop?(handledCount: number): boolean;
  /** False if the commit is not written directly to DynamoDB. `ctx.write` then fails the message that called it. */
  canWrite?: boolean;
  onError(error: unknown, message: Omit<Message, 'body'>): void;
  /** Aborts `ctx.signal`. */
  lockLost?: AbortSignal;
  /** In a function with a timeout of its own: the time left until `ctx.signal` aborts. */
  getRemainingMs?(): number;
  /** In a worker: when to stop waiting for a handler. */
  watchdog?: Watchdog;
  runtime?: Runtime;
}

export interface Watchdog {
  /** A handler that runs for this long fails its message. */
  timeoutMs: number;
  /** When it aborts, the running handler's message is released, with no failure counted. */
  abandon: AbortSignal;
}

/** Runs the handlers over `batch`, in order, and returns the commit request. It keeps no state between calls. */
export async function processBatch(
  bindings: readonly ServiceBinding[],
  batch: Batch,
  options: ProcessBatchOptions,
): Promise<BatchResult> {
  using processor = new BatchProcessor(bindings, batch, options);
  return await processor.start();
}

class BatchProcessor implements BatchScope, Disposable {
  readonly batch: Batch;
  readonly newId: () => string;
  readonly #bindings: readonly ServiceBinding[];
  readonly #options: ProcessBatchOptions;
  readonly #runtime: Runtime;
  readonly #commit: CommitBuilder;
  /** Cancels the timers. After it has aborted, a handler that is still running cannot change the commit. */
  readonly #finished = new AbortController();
  #handlerAbort: AbortController | undefined;
  #current: { message: Message; startedAt: number; invocation?: HandlerInvocation } | undefined;

  constructor(bindings: readonly ServiceBinding[], batch: Batch, options: ProcessBatchOptions) {
    this.batch = batch;
    this.#bindings = bindings;
    this.#options = options;
    this.#runtime = options.runtime ?? systemRuntime;
    this.newId = this.#runtime.newId;
    this.#commit = new CommitBuilder(batch);
  }

  start(): Promise<BatchResult> {
    const { watchdog } = this.#options;
    return watchdog ? Promise.race([this.#handleAll(), this.#runWatchdog(watchdog)]) : this.#handleAll();
  }

  /** Created on first use, since most handlers never read it. */
  getSignal(): AbortSignal {
    if (this.#handlerAbort) return this.#handlerAbort.signal;
    const controller = new AbortController();
    this.#handlerAbort = controller;
    const { lockLost, getRemainingMs } = this.#options;
    if (lockLost) addAbortListener(lockLost, () => controller.abort(lockLost.reason));
    if (getRemainingMs) {
      void this.#runtime.sleep(getRemainingMs(), this.#finished.signal).then(() => {
        if (!this.#isFinished) controller.abort(new DOMException('The function is about to time out.', 'TimeoutError'));
      });
    }
    return controller.signal;
  }

  [Symbol.dispose](): void {
    this.#finished.abort(null);
  }

  get #isFinished(): boolean {
    return this.#finished.signal.aborted;
  }

  async #handleAll(): Promise<BatchResult> {
    const commit = this.#commit;
    const options = this.#options;
    const sizeTracker = new CommitSizeTracker();
    let state: GroupState | undefined;

    for (const message of this.batch.messages) {
      const departure = commit.departedEndpoints.get(getEndpointKey(message.service, message.conversation));
      // The broker drops the opposite endpoint's `parley.End` once this side has ended, so it need not stop the batch.
      if (departure === 'ended' && message.type === 'parley.End') {
        commit.count++;
        continue;
      }
      if (departure || options.shouldStop?.(commit.count)) break;

      this.#current = { message, startedAt: options.watchdog ? this.#runtime.now() : 0 };
      try {
        const binding = getServiceBinding(this.#bindings, message);
        if (!state || state.schema !== binding.stateSchema)
          state = await GroupState.open(commit.state, binding.stateSchema);
        const invocation = await this.#runHandler(binding, message, state);
        if (invocation.retryAfter !== undefined) return commit.build({ retryAfter: invocation.retryAfter });

        const { actions, writes } = invocation.buffer;
        if (writes.length > 0 && options.canWrite === false) throw createDirectAccessError();
        await invocation.buffer.validateBodies();
        state = await state.getNextState();
        if (this.#isFinished) break;
        const limitError = sizeTracker.add(message, { actions, writes, unhandled: invocation.unhandled });
        // The message may fit as the first of the next batch, so it fails only if it is the first of this one.
        if (limitError && commit.count > 0) break;
        if (limitError) throw limitError;
        commit.add(message, invocation, state.text);
      } catch (error) {
        if (this.#isFinished) break;
        return this.#failMessage(message, error);
      }
    }
    return commit.build({});
  }

  async #runHandler(binding: ServiceBinding, message: Message, state: GroupState): Promise<HandlerInvocation> {
    const handler = getHandler(binding, message.type);
    const received = await decodeMessage(message, listContractRoles(binding.service, message.contract)[0]?.contract);
    this.#finished.signal.throwIfAborted();
    const invocation = createHandlerInvocation(binding.service, this, message, state);
    if (this.#current) this.#current.invocation = invocation;
    try {
      const result = handler(received, invocation.ctx);
      // Awaiting a synchronous result would let an unawaited promise add an action before `seal`, depending on its
      // timing.
      if (typeof (result as PromiseLike<unknown> | undefined)?.then === 'function') await result;
    } finally {
      invocation.buffer.seal();
    }
    return invocation;
  }

  #failMessage({ body: _, ...envelope }: Message, error: unknown): BatchResult {
    this.#options.onError(error, envelope);
    return this.#commit.build({ error: formatError(error).slice(0, limits.descriptionLength).toWellFormed() });
  }

  /** Builds the commit without the running handler, if that handler times out or is abandoned. */
  async #runWatchdog({ timeoutMs, abandon }: Watchdog): Promise<BatchResult> {
    const { now, sleep } = this.#runtime;
    const getRemainingMs = (): number => (this.#current?.startedAt ?? now()) + timeoutMs - now();
    const interrupt = new AbortController();
    using _onAbandon = addAbortListener(abandon, () => interrupt.abort(null));
    using _onFinish = addAbortListener(this.#finished.signal, () => interrupt.abort(null));
    while (!interrupt.signal.aborted && getRemainingMs() > 0) await sleep(getRemainingMs(), interrupt.signal);
    const current = this.#current;
    if (this.#isFinished || !current) return this.#commit.build({});

    const reason = abandon.aborted
      ? new DOMException('The worker stopped before the handler returned.', 'AbortError')
      : new DOMException(`The handler did not return within its timeout of ${timeoutMs / 1000} s.`, 'TimeoutError');
    this.getSignal();
    this.#finished.abort(null);
    current.invocation?.buffer.seal();
    this.#handlerAbort?.abort(reason);
    return abandon.aborted ? this.#commit.build({}) : this.#failMessage(current.message, reason);
  }
}

function getServiceBinding(bindings: readonly ServiceBinding[], message: Message): ServiceBinding {
  const binding = bindings.find(({ service }) => service.name === message.service);
  if (binding) return binding;
  throw new Error(
    `A message for ${quoteText(message.service)} shares this queue, and nothing here serves it. Use serveTogether().`,
  );
}

function createDirectAccessError(): ParleyError {
  return new ParleyError(
    'invalid_request',
    'ctx.write needs direct access, which is unavailable in push mode. Activate it in pull mode, or run it as a worker.',
  );
}
