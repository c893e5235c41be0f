import type { ContractDefinition, ServiceDefinition } from '../../catalog/definitions.ts';
import type { UserWrite } from '../../protocol/broker-api.ts';
import { type Channel, startDeadline } from '../calls/channel.ts';
import {
  ActionBuffer,
  type BeginOptions,
  deriveHandle,
  type Staged,
  splitLongSends,
} from '../messages/action-buffer.ts';
import { type ContractRole, listContractRoles } from '../messages/bodies.ts';
import type { Accepts, Initiates, Outgoing, ServiceRole, SharedContracts } from '../messages/types.ts';
import { Conversation } from './conversation.ts';
import type { WriteOptions } from './conversation-writer.ts';

/** Actions that apply together, or not at all. */
export interface Transaction<S extends ServiceDefinition> {
  begin<Target extends ServiceDefinition | string, C extends SharedContracts<S, Target>>(
    target: Target,
    contract: C,
    options?: BeginOptions,
  ): Staged<Outgoing<C, 'initiator'>>;
  /** A conversation that exists, by its handle. */
  reopen<C extends Initiates<S> | Accepts<S>>(handle: string, contract: C): Staged<Outgoing<C, ServiceRole<S, C>>>;
  /** Adds your own DynamoDB writes. It needs direct access. */
  write(...writes: UserWrite[]): void;
}

export interface Committed<Result> {
  /** What the function returned. */
  result: Result;
  /** By handle, the sequences of the messages sent. */
  sent: Map<string, number[]>;
}

/** The calls of one service. */
export class ServiceClient<S extends ServiceDefinition = ServiceDefinition> {
  readonly #channel: Channel;
  readonly #service: S;

  constructor(channel: Channel, service: S) {
    this.#channel = channel;
    this.#service = service;
  }

  /** A new conversation. It begins with its first call, in the same transaction. */
  conversation<Target extends ServiceDefinition | string, C extends SharedContracts<S, Target>>(
    target: Target,
    contract: C,
    options: BeginOptions = {},
  ): Conversation<C, 'initiator'> {
    const roles = [{ contract, side: 'initiator' as const }];
    return new Conversation(this.#channel, this.#service, roles, { target, options });
  }

  /** A conversation that exists, by its handle: after a restart, or in another process. */
  reopen<C extends Initiates<S> | Accepts<S>>(handle: string, contract: C): Conversation<C, ServiceRole<S, C>> {
    return new Conversation(this.#channel, this.#service, this.#getContractRoles(contract), handle);
  }

  /** Runs `build` once, then commits all that it did. If it throws, nothing is sent. */
  async transaction<Result>(
    build: (transaction: Transaction<S>) => Result | Promise<Result>,
    { idempotencyKey = this.#channel.runtime.newId(), writes = [], traceparent, ...timeoutOptions }: WriteOptions = {},
  ): Promise<Committed<Result>> {
    using deadline = startDeadline(this.#channel, timeoutOptions);
    let begunCount = 0;
    const buffer = new ActionBuffer(() => deriveHandle(idempotencyKey, begunCount++));
    buffer.write(writes);
    const transaction: Transaction<S> = {
      begin: (target, contract, options) => buffer.begin(target, contract, options) as never,
      reopen: (handle, contract) => buffer.getStaged(handle, this.#getContractRoles(contract)) as never,
      write: (...userWrites) => buffer.write(userWrites),
    };
    let result: Result;
    try {
      result = await deadline.runReadStep(async () => build(transaction));
    } finally {
      buffer.seal();
    }

    const actions = splitLongSends(buffer.actions);
    const sent = new Map<string, number[]>();
    if (actions.length + buffer.writes.length === 0) return { result, sent };
    await deadline.runReadStep(() => buffer.validateBodies());
    const options = { idempotencyKey, traceparent, writes: buffer.writes };
    const { results } = await deadline.runWriteStep(({ signal }) =>
      this.#channel.api.transact(this.#service.name, { actions }, { ...options, signal }),
    );
    actions.forEach(({ begin, send }, index) => {
      const handle = (begin ?? send)?.conversation;
      const sequences = results[index]?.sent?.map(({ sequence }) => sequence) ?? [];
      if (handle !== undefined) sent.getOrInsert(handle, []).push(...sequences);
    });
    return { result, sent };
  }

  #getContractRoles(contract: ContractDefinition): ContractRole[] {
    const roles = listContractRoles(this.#service, contract?.name ?? '');
    if (roles.length > 0) return roles;
    throw new TypeError(`reopen takes a handle, then a contract that ${this.#service.name} accepts or initiates.`);
  }
}
