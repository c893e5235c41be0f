import * as z from 'zod';
import type { BrokerApi } from '../../protocol/broker-api.ts';
import { labelSchema } from '../../protocol/fields.ts';
import { limits } from '../../protocol/limits.ts';
import * as requests from '../../protocol/requests.ts';
import * as responses from '../../protocol/responses.ts';
import type { Route } from './route.ts';

const groupQuery = z.strictObject({ group: labelSchema });

/** One route for each method of `BrokerApi`. */
export const brokerRoutes: Record<keyof BrokerApi, Route> = {
  transact: {
    method: 'POST',
    path: '/services/{service}/transactions',
    summary: 'Apply several actions atomically',
    args: ['{service}', 'body', 'options'],
    headers: ['Idempotency-Key', 'traceparent'],
    request: requests.transactionRequestSchema,
    response: responses.transactionResponseSchema,
    exactJson: true,
  },
  conversation: {
    method: 'GET',
    path: '/services/{service}/conversations/{conversation}',
    summary: "Read a conversation's state, counters and timers",
    args: ['{service}', '{conversation}', 'options'],
    response: responses.conversationViewSchema,
  },
  status: {
    method: 'GET',
    path: '/services/{service}/conversations/{conversation}/messages/{sequence}',
    summary: 'Read the status of a sent message',
    args: ['{service}', '{conversation}', '{sequence}', 'options'],
    response: responses.messageStatusSchema,
  },
  receive: {
    method: 'POST',
    path: '/queues/{queue}/receive',
    summary: 'Lock a group and take messages from it',
    args: ['{queue}', 'body', 'options'],
    request: requests.receiveRequestSchema,
    optionalBody: true,
    response: responses.batchSchema,
    polls: true,
    exactJson: true,
  },
  commit: {
    method: 'POST',
    path: '/queues/{queue}/commit',
    summary: 'Acknowledge messages, store state and apply actions atomically',
    args: ['{queue}', 'body', 'options'],
    headers: ['traceparent'],
    request: requests.commitRequestSchema,
    maxBytes: limits.commitBytes,
    response: responses.transactionResponseSchema,
    exactJson: true,
    repeatable: true,
  },
  rollback: {
    method: 'POST',
    path: '/queues/{queue}/rollback',
    summary: 'Return messages to the queue and release the lock',
    args: ['{queue}', 'body', 'options'],
    request: requests.rollbackRequestSchema,
  },
  renew: {
    method: 'POST',
    path: '/queues/{queue}/renew',
    summary: 'Extend a lock',
    args: ['{queue}', 'body', 'options'],
    request: requests.renewRequestSchema,
    response: responses.renewResponseSchema,
    repeatable: true,
  },
  getState: {
    method: 'GET',
    path: '/queues/{queue}/state',
    summary: "Read a group's state",
    args: ['{queue}', '?group', 'options'],
    query: groupQuery,
    response: responses.stateResponseSchema,
    exactJson: true,
  },
  // Not repeatable: a reader may have committed since the first attempt, and a second would undo that.
  putState: {
    method: 'PUT',
    path: '/queues/{queue}/state',
    summary: "Replace a group's state",
    args: ['{queue}', '?group', 'body', 'options'],
    query: groupQuery,
    request: requests.stateRequestSchema,
    response: responses.stateResponseSchema,
    exactJson: true,
  },
  peekNext: {
    method: 'POST',
    path: '/queues/{queue}/next',
    summary: "Wait for one conversation's next message or for one reply, without consuming it",
    args: ['{queue}', 'body', 'options'],
    request: requests.peekNextRequestSchema,
    response: responses.peekNextResponseSchema,
    waits: true,
    exactJson: true,
    repeatable: true,
  },
  take: {
    method: 'POST',
    path: '/queues/{queue}/take',
    summary: 'Consume one message, and keep a copy for a repeat of the call',
    args: ['{queue}', 'body', 'options'],
    request: requests.takeRequestSchema,
    response: responses.takeResponseSchema,
    repeatable: true,
  },
  unreserve: {
    method: 'POST',
    path: '/queues/{queue}/unreserve',
    summary: 'Release the reservation of a reply that its caller no longer waits for',
    args: ['{queue}', 'body', 'options'],
    request: requests.unreserveRequestSchema,
    repeatable: true,
  },
};
