import { hash } from 'node:crypto';
import type { ContractDefinition, ServiceDefinition } from '../../catalog/definitions.ts';
import type { UserWrite } from '../../protocol/broker-api.ts';
import type { Duration } from '../../protocol/duration.ts';
import { limits } from '../../protocol/limits.ts';
import type { Action, BeginRequest, EndError, OutgoingMessage } from '../../protocol/requests.ts';
import { type ContractRole, encodeBody, getSendableSpecs, validateBody } from './bodies.ts';
import type { AnyOutgoing, BodyArguments } from './types.ts';

export interface BeginOptions {
  /**
   * The handle, such as `order-1234`, by which a restarted process reopens the conversation. Default: a generated one.
   */
  conversation?: string;
  /** This side's group. Default: in a handler, the locked group; otherwise a private one. */
  group?: string;
  /** The other side's group, where its queue lets callers choose. */
  targetGroup?: string;
  /** From 1 to 10, highest first. Default: 5. */
  priority?: number;
  /** Default: it lasts until both sides end it. */
  lifetime?: Duration;
  /** Fire and forget: ends this side with the first send, so it receives nothing. */
  end?: boolean;
}

export interface MessageOptions {
  /** The sequence of the request that this message replies to. It may be omitted if only one open request matches. */
  replyTo?: number;
  /** The sequence of an `awaited` message that this message responds to. `ctx.reply` sets it. */
  respondsTo?: number;
}

/** Setting a timer replaces the one of that name, and `null` cancels it. */
export type TimerOptions = { name?: string } & (
  | { after: Duration | null; at?: undefined }
  | { at: Date | string | null; after?: undefined }
);

/** A conversation inside a handler or a transaction. Its calls take effect together, at the commit. */
export interface Staged<Out extends AnyOutgoing = AnyOutgoing> {
  readonly handle: string;
  send<T extends Out['type']>(type: T, ...rest: BodyArguments<Out, T, MessageOptions>): Staged<Out>;
  end(options?: { error?: EndError }): void;
  timer(options: TimerOptions): Staged<Out>;
  move(group: string): Staged<Out>;
}

/** Derives a handle from `idempotencyKey`, so that a retry sends an identical request. */
export function deriveHandle(idempotencyKey: string, index: number): string {
  return hash('sha256', `${index}:${idempotencyKey}`).slice(0, 32);
}

/** Splits each action with more than `limits.messagesPerCall` messages into consecutive sends. */
export function splitLongSends(actions: Action[]): Action[] {
  const chunkSize = limits.messagesPerCall;
  return actions.flatMap((action): Action[] => {
    const { begin, send, service } = action;
    const { conversation, messages = [] } = begin ?? send ?? {};
    // Nothing can be sent after a fire-and-forget begin.
    if (messages.length <= chunkSize || conversation === undefined || begin?.end) return [action];
    return Array.from({ length: Math.ceil(messages.length / chunkSize) }, (_, index) => {
      const chunk = { conversation, messages: messages.slice(index * chunkSize, (index + 1) * chunkSize) };
      return {
        ...(service && { service }),
        ...(begin && index === 0 ? { begin: { ...begin, ...chunk } } : { send: chunk }),
      };
    });
  });
}

/** Collects the actions of one transaction. After `seal`, adding an action throws. */
export class ActionBuffer {
  readonly actions: Action[] = [];
  readonly writes: UserWrite[] = [];
  readonly #createHandle: () => string;
  readonly #validations: (() => Promise<void>)[] = [];
  /** By handle, the message list of the conversation's last action, so that consecutive sends form one action. */
  readonly #openSends = new Map<string, OutgoingMessage[]>();
  readonly #messageFields: Pick<OutgoingMessage, 'traceparent' | 'awaitReply'> | undefined;
  #sealed = false;

  /** `messageFields` are added to every message. */
  constructor(createHandle: () => string, messageFields?: Pick<OutgoingMessage, 'traceparent' | 'awaitReply'>) {
    this.#createHandle = createHandle;
    this.#messageFields = messageFields;
  }

  begin(target: ServiceDefinition | string, contract: ContractDefinition, options: BeginOptions = {}): Staged {
    this.assertOpen('begin');
    const conversation = options.conversation ?? this.#createHandle();
    const messages: OutgoingMessage[] = [];
    const to = typeof target === 'string' ? target : target.name;
    const begin: BeginRequest = { ...options, to, contract: contract.name, conversation, messages };
    this.actions.push({ begin });
    this.#openSends.set(conversation, messages);
    return this.getStaged(conversation, [{ contract, side: 'initiator' }]);
  }

  getStaged(conversation: string, roles: readonly ContractRole[]): Staged {
    const addAction = (methodName: string, action: Action): Staged => {
      this.assertOpen(methodName);
      this.#openSends.delete(conversation);
      this.actions.push(action);
      return staged;
    };
    const staged: Staged = {
      handle: conversation,
      send: (type: string, body?: unknown, options?: MessageOptions) => {
        this.#send(conversation, roles, type, body, options);
        return staged;
      },
      end: (options) => void addAction('end', { end: { ...structuredClone(options), conversation } }),
      timer: ({ at, ...rest }) => {
        const dueTime = at === undefined ? {} : { at: at instanceof Date ? at.toISOString() : at };
        return addAction('timer', { timer: { ...rest, ...dueTime, conversation } });
      },
      move: (group) => addAction('move', { move: { conversation, group } }),
    };
    return staged;
  }

  write(writes: readonly UserWrite[]): void {
    this.assertOpen('write');
    this.writes.push(...structuredClone(writes));
  }

  assertOpen(methodName: string): void {
    if (!this.#sealed) return;
    throw new Error(
      `${methodName} came after its handler or transaction had returned, too late to be committed. ` +
        'Await every promise that uses it before returning.',
    );
  }

  seal(): void {
    this.#sealed = true;
  }

  /** Validation is deferred from `send` to this call, because a schema may be asynchronous. */
  async validateBodies(): Promise<void> {
    for (const validate of this.#validations) await validate();
  }

  #send(
    conversation: string,
    roles: readonly ContractRole[],
    type: string,
    value: unknown,
    { replyTo, respondsTo }: MessageOptions = {},
  ): void {
    this.assertOpen('send');
    const specs = getSendableSpecs(roles, type);
    const body = encodeBody(specs, type, value);
    this.#validations.push(() => validateBody(specs, type, body));
    let messages = this.#openSends.get(conversation);
    if (!messages) {
      messages = [];
      this.#openSends.set(conversation, messages);
      this.actions.push({ send: { conversation, messages } });
    }
    messages.push({
      type,
      ...(body !== undefined && { body }),
      ...(replyTo !== undefined && { replyTo }),
      ...(respondsTo !== undefined && { respondsTo }),
      ...this.#messageFields,
    });
  }
}
