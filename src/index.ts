export {
  type ContractDefinition,
  catalogOf,
  contract,
  DEFAULT,
  messageType,
  type ServiceDefinition,
  service,
} from './catalog/define.ts';
export type { TimeoutOptions } from './client/calls/deadline.ts';
export { type ConnectOptions, connect } from './client/connect.ts';
export type { Connection, QueueClient } from './client/connection.ts';
export type { Conversation, ReceiveOptions, ReplyOptions } from './client/conversations/conversation.ts';
export type { WriteOptions } from './client/conversations/conversation-writer.ts';
export { NoReply } from './client/conversations/no-reply.ts';
export type { Committed, ServiceClient, Transaction } from './client/conversations/service-client.ts';
export type { Context } from './client/handlers/context.ts';
export type { Handlers } from './client/handlers/service-binding.ts';
export type { Worker, WorkOptions } from './client/handlers/worker.ts';
export type { BeginOptions, MessageOptions, Staged, TimerOptions } from './client/messages/action-buffer.ts';
export { type RawJson, rawJson } from './client/messages/json.ts';
export type { Incoming, Notice, Outgoing, Received } from './client/messages/types.ts';
export { type Served, type ServeOptions, serve, serveTogether } from './client/serve.ts';
export type { PullEvent } from './protocol/activation.ts';
export type { AdminApi } from './protocol/admin-api.ts';
export type { BrokerApi, UserWrite } from './protocol/broker-api.ts';
export type { CatalogDocument } from './protocol/catalog-document.ts';
export type { Duration } from './protocol/duration.ts';
export { isProblem, ParleyError, type ProblemCode } from './protocol/errors.ts';
export { limits } from './protocol/limits.ts';
export type { Decision } from './protocol/requests.ts';
export type { Batch, ConversationView, MessageStatus } from './protocol/responses.ts';
