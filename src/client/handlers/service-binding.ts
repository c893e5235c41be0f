import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isService, isStandardSchema, type ServiceDefinition } from '../../catalog/definitions.ts';
import { formatSuggestion, quoteText } from '../../protocol/errors.ts';
import { isSystemMessageType, type SystemMessageType } from '../../protocol/system-messages.ts';
import { listContractRoles } from '../messages/bodies.ts';
import type { Accepts, IncomingTo, Initiates, Notice, Outgoing, Received } from '../messages/types.ts';
import type { Context } from './context.ts';

type IncomingOfType<S extends ServiceDefinition, T> = Extract<IncomingTo<S>, { type: T }>;

/** What `S` can send under the contracts in which it receives `T`. */
type ReplyMessages<S extends ServiceDefinition, T> =
  | Outgoing<Extract<Accepts<S>, { name: IncomingOfType<S, T>['contract'] }>, 'target'>
  | Outgoing<Extract<Initiates<S>, { name: IncomingOfType<S, T>['contract'] }>, 'initiator'>;

/** A handler for every type that the service can receive, and optionally for each notice. */
export type Handlers<S extends ServiceDefinition, State = unknown> = {
  [T in IncomingTo<S>['type']]: (message: IncomingOfType<S, T>, ctx: Context<S, State, ReplyMessages<S, T>>) => unknown;
} & {
  [T in SystemMessageType]?: (message: Notice<T>, ctx: Context<S, State>) => unknown;
};

export type InferState<Schema> = Schema extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<Schema> : unknown;

export type Handler = (message: Received, ctx: Context) => unknown;

/** A service with its validated handlers and state schema. */
export interface ServiceBinding {
  service: ServiceDefinition;
  stateSchema: StandardSchemaV1 | undefined;
  handlers: ReadonlyMap<string, Handler>;
}

const defaultSystemHandlers: Record<SystemMessageType, Handler> = {
  'parley.End': (_, ctx) => ctx.end({ afterTimers: true }),
  'parley.Error': (_, ctx) => {
    ctx.setAside();
    ctx.end();
  },
  'parley.Timer': (_, ctx) => ctx.setAside(),
  'parley.ReplyTimeout': (_, ctx) => ctx.setAside(),
  'parley.Undelivered': (_, ctx) => ctx.setAside(),
};

export function createServiceBinding(service: ServiceDefinition, handlersByType: object): ServiceBinding {
  if (!isService(service)) throw new TypeError('serve takes a value made by service(), then its handlers.');
  const handlers = new Map<string, Handler>(Object.entries(defaultSystemHandlers));
  const knownTypes = new Set([...handlers.keys(), ...listReceivedTypes(service)]);
  let stateSchema: StandardSchemaV1 | undefined;

  for (const [name, value] of Object.entries(handlersByType)) {
    if (value === undefined) continue;
    if (name === 'state' && isStandardSchema(value)) stateSchema = value;
    else if (name === 'state' && !knownTypes.has(name)) {
      throw new TypeError(`The state of ${service.name} must be a Standard Schema, such as one made with zod.`);
    } else if (!knownTypes.has(name)) {
      throw new TypeError(
        `${service.name} never receives ${quoteText(name)}.${formatSuggestion(name, [...knownTypes, 'state'])}`,
      );
    } else if (typeof value !== 'function') {
      throw new TypeError(`The handler for ${quoteText(name)} in ${service.name} is not a function.`);
    } else handlers.set(name, value.bind(handlersByType));
  }
  return { service, stateSchema, handlers };
}

export function getHandler({ service, handlers }: ServiceBinding, type: string): Handler {
  const handler = handlers.get(type);
  if (handler) return handler;
  if (isSystemMessageType(type)) return (_, ctx) => ctx.setAside();
  throw new Error(`${service.name} has no handler for ${quoteText(type)}. Add one to serve(); the message will wait.`);
}

function listReceivedTypes(service: ServiceDefinition): string[] {
  return listContractRoles(service).flatMap(({ contract, side }) =>
    Object.entries(contract.types).flatMap(([type, { sentBy }]) => (sentBy === side ? [] : [type])),
  );
}
