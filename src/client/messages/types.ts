import type { Role } from '../../catalog/catalog.ts';
import type {
  BodyInput,
  BodyOutput,
  ContractDefinition,
  RepliesTo,
  SentBy,
  ServiceDefinition,
  TypeSpecByName,
} from '../../catalog/definitions.ts';
import type { Message } from '../../protocol/responses.ts';
import type { SystemMessageBodies, SystemMessageType } from '../../protocol/system-messages.ts';
import type { RawJson } from './json.ts';

/** A message as a handler or a client receives it. */
export interface Received<Type extends string = string, Body = unknown, Contract extends string = string>
  extends Omit<Message, 'type' | 'body' | 'contract'> {
  type: Type;
  contract: Contract;
  /** After the schema's defaults and transforms. */
  body: Body;
  /** The body's JSON text, exactly as it was sent. */
  raw: string;
}

export type Notice<T extends SystemMessageType = SystemMessageType> = T extends unknown
  ? Received<T, SystemMessageBodies[T]>
  : never;

export type Accepts<S extends ServiceDefinition> = S['accepts'][number];
export type Initiates<S extends ServiceDefinition> = S['initiates'][number];

/** The contracts that `S` may begin with `Target`. Of a target given by name, nothing is known. */
export type SharedContracts<S extends ServiceDefinition, Target> = Target extends ServiceDefinition
  ? Extract<Initiates<S>, Accepts<Target>>
  : Initiates<S>;

/** Which side of `C` the service `S` can be on. */
export type ServiceRole<S extends ServiceDefinition, C> =
  (C extends Initiates<S> ? 'initiator' : never) | (C extends Accepts<S> ? 'target' : never);

type OppositeRole<Side extends Role> = Side extends 'initiator' ? 'target' : 'initiator';
type ReceivedOfType<C extends ContractDefinition, T> = T extends string
  ? Received<T, BodyOutput<TypeSpecByName<C, T>>, C['name']>
  : never;

/** The messages that `Side` can receive, as a union discriminated by `type`. It excludes notices. */
export type Incoming<C extends ContractDefinition, Side extends Role> = C extends unknown
  ? ReceivedOfType<C, SentBy<C, OppositeRole<Side>>>
  : never;

/** The reply types of `T`: its `replies`, or if it lists none, every type that the other side sends. */
export type ReplyTo<C extends ContractDefinition, Side extends Role, T> = [RepliesTo<TypeSpecByName<C, T>>] extends [
  never,
]
  ? Incoming<C, Side>
  : ReceivedOfType<C, RepliesTo<TypeSpecByName<C, T>>>;

/** What `Side` can send, as a union of each type's name and body. */
export type Outgoing<C extends ContractDefinition, Side extends Role> = C extends unknown
  ? { [T in SentBy<C, Side>]: { type: T; body: BodyInput<TypeSpecByName<C, T>> } }[SentBy<C, Side>]
  : never;

export type AnyOutgoing = { type: string; body: unknown };
export type IncomingTo<S extends ServiceDefinition> =
  Incoming<Accepts<S>, 'target'> | Incoming<Initiates<S>, 'initiator'>;
export type OutgoingFrom<S extends ServiceDefinition> =
  Outgoing<Accepts<S>, 'target'> | Outgoing<Initiates<S>, 'initiator'>;

type OutgoingBody<Out, T> = Out extends { type: infer Type; body: infer Body }
  ? T extends Type
    ? Body
    : never
  : never;

/** The arguments after a type's name. The body may be omitted if the type has none. */
export type BodyArguments<Out, T, Options> =
  undefined extends OutgoingBody<Out, T>
    ? [body?: OutgoingBody<Out, T> | RawJson, options?: Options]
    : [body: OutgoingBody<Out, T> | RawJson, options?: Options];
