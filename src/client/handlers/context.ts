import type { ServiceDefinition } from '../../catalog/definitions.ts';
import type { UserWrite } from '../../protocol/broker-api.ts';
import { DURATION_HELP, type Duration, toMs } from '../../protocol/duration.ts';
import type { EndError } from '../../protocol/requests.ts';
import type { Batch, Message } from '../../protocol/responses.ts';
import {
  ActionBuffer,
  type BeginOptions,
  type MessageOptions,
  type Staged,
  type TimerOptions,
} from '../messages/action-buffer.ts';
import { type ContractRole, findTypeSpec, listContractRoles } from '../messages/bodies.ts';
import type { RawJson } from '../messages/json.ts';
import type { AnyOutgoing, BodyArguments, Outgoing, OutgoingFrom, SharedContracts } from '../messages/types.ts';
import type { GroupState } from './group-state.ts';

interface ConversationSelector {
  /** Another of this service's conversations. Default: the message's own. */
  conversation?: string;
}

/** The operations available to a handler. They are buffered, and committed atomically after it returns. */
export interface Context<
  S extends ServiceDefinition = ServiceDefinition,
  State = unknown,
  Reply extends AnyOutgoing = OutgoingFrom<S>,
> {
  readonly queue: string;
  /** The group that is locked while the handler runs. */
  readonly group: string;
  /** 1, plus the failures counted against this message. Known only for the first of a batch; 1 for the rest. */
  readonly attempt: number;
  /** Aborts when the handler's result can no longer commit: at its timeout, or when its lock is lost. */
  readonly signal: AbortSignal;
  /** The group's state. Change it in place or assign it; `null` removes it. */
  get state(): State;
  set state(state: State | RawJson | null);
  /** The exact JSON text of the state before this handler ran. */
  readonly rawState: string;

  /**
   * Sends on the message's conversation. If the message is a request and `type` is one of its `replies`, this is its
   * reply.
   */
  reply<T extends Reply['type']>(type: T, ...rest: BodyArguments<Reply, T, MessageOptions>): void;
  /** Sends on any of this service's conversations, by handle. */
  send<T extends OutgoingFrom<S>['type']>(
    conversation: string,
    type: T,
    ...rest: BodyArguments<OutgoingFrom<S>, T, MessageOptions>
  ): void;
  /** Begins a conversation whose incoming messages are delivered to this group. */
  begin<Target extends ServiceDefinition | string, C extends SharedContracts<S, Target>>(
    target: Target,
    contract: C,
    options?: BeginOptions,
  ): Staged<Outgoing<C, 'initiator'>>;
  /** With `afterTimers`, a side whose initiator was fire-and-forget ends only once its timers have been handled. */
  end(options?: ConversationSelector & { error?: EndError; afterTimers?: boolean }): void;
  timer(options: ConversationSelector & TimerOptions): void;
  move(group: string, options?: ConversationSelector): void;
  /**
   * Releases the message for redelivery after `delay`, without counting a failure. The handler's other effects are
   * discarded.
   */
  retryAfter(delay: Duration): void;
  /** Sets the message aside as `unhandled`, for an operator, and commits the rest. */
  setAside(): void;
  /** Adds your own DynamoDB writes to the commit. It needs direct access. */
  write(...writes: UserWrite[]): void;
}

/** One run of one handler. */
export interface HandlerInvocation {
  ctx: Context;
  buffer: ActionBuffer;
  unhandled: boolean;
  retryAfter?: Duration;
}

/** What the handlers of one batch share. */
export interface BatchScope {
  batch: Batch;
  newId(): string;
  getSignal(): AbortSignal;
}

export function createHandlerInvocation(
  service: ServiceDefinition,
  scope: BatchScope,
  message: Message,
  state: GroupState,
): HandlerInvocation {
  const { batch } = scope;
  const { traceparent } = message;
  const buffer = new ActionBuffer(scope.newId, traceparent === undefined ? undefined : { traceparent });
  const begunConversations = new Map<string, Staged>();
  const listMessageRoles = (): ContractRole[] => listContractRoles(service, message.contract);
  const getStaged = (handle = message.conversation): Staged =>
    begunConversations.get(handle) ??
    buffer.getStaged(handle, handle === message.conversation ? listMessageRoles() : listContractRoles(service));

  const ctx: Context = {
    queue: batch.queue,
    group: batch.group,
    attempt: message === batch.messages[0] ? batch.attempt : 1,
    rawState: state.text,
    get signal() {
      return scope.getSignal();
    },
    get state() {
      buffer.assertOpen('ctx.state');
      return state.value;
    },
    set state(value) {
      buffer.assertOpen('ctx.state');
      state.value = value;
    },
    reply(type: string, body?: unknown, options?: MessageOptions) {
      const isReply = listMessageRoles().some(({ contract }) =>
        findTypeSpec(contract, message.type)?.replies?.includes(type),
      );
      getStaged().send(type, body, {
        replyTo: options?.replyTo ?? (isReply ? message.sequence : undefined),
        respondsTo: options?.respondsTo ?? (message.awaited && message.sequence),
      });
    },
    send(conversation: string, type: string, body?: unknown, options?: MessageOptions) {
      // An undefined handle must not fall back on the message's own conversation.
      if (typeof conversation !== 'string') throw new TypeError("ctx.send takes a conversation's handle first.");
      getStaged(conversation).send(type, body, options);
    },
    begin(target, contract, options) {
      const staged = buffer.begin(target, contract, options);
      begunConversations.set(staged.handle, staged);
      return staged as never;
    },
    end: ({ conversation, ...rest } = {}) => getStaged(conversation).end(rest),
    timer: ({ conversation, ...timer }) => void getStaged(conversation).timer(timer),
    move: (group, options) => void getStaged(options?.conversation).move(group),
    retryAfter(delay) {
      buffer.assertOpen('retryAfter');
      if (Number.isNaN(toMs(delay))) throw new RangeError(`ctx.retryAfter: ${DURATION_HELP}.`);
      invocation.retryAfter = delay;
    },
    setAside() {
      buffer.assertOpen('setAside');
      invocation.unhandled = true;
    },
    write: (...writes) => buffer.write(writes),
  };
  const invocation: HandlerInvocation = { ctx, buffer, unhandled: false };
  return invocation;
}
