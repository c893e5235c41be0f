import * as z from 'zod';
import { activationSchema } from '../../protocol/activation.ts';
import { applyResponseSchema } from '../../protocol/admin/catalog.ts';
import * as conversations from '../../protocol/admin/conversations.ts';
import { diagnosisRequestSchema, diagnosisSchema } from '../../protocol/admin/diagnosis.ts';
import * as messages from '../../protocol/admin/messages.ts';
import { bulkResponseSchema, pageRequestSchema } from '../../protocol/admin/paging.ts';
import * as queues from '../../protocol/admin/queues.ts';
import type { AdminApi } from '../../protocol/admin-api.ts';
import { catalogDocumentSchema } from '../../protocol/catalog-document.ts';
import { labelSchema } from '../../protocol/fields.ts';
import { peerListSchema } from '../../protocol/peer-api.ts';
import { endRequestSchema } from '../../protocol/requests.ts';
import type { Route } from './route.ts';

type RouteBuilder = (method: Route['method'], path: string, summary: string, overrides?: Partial<Route>) => Route;

/**
 * Returns a builder of routes under `root`. A route's arguments are `parameters`, followed by the body or the query.
 */
function createRouteBuilder(root: string, parameters: Route['args']): RouteBuilder {
  return (method, path, summary, overrides = {}) => ({
    method,
    path: root + path,
    summary,
    args: overrides.request ? [...parameters, 'body'] : overrides.query ? [...parameters, 'query'] : parameters,
    ...overrides,
  });
}

const buildAdminRoute = createRouteBuilder('/admin', []);
const buildQueueRoute = createRouteBuilder('/admin/queues/{queue}', ['{queue}']);
const buildEndpointRoute = createRouteBuilder('/admin/conversations/{service}/{conversation}', [
  '{service}',
  '{conversation}',
]);
const groupArguments: Partial<Route> = { args: ['{queue}', '?group'], query: z.strictObject({ group: labelSchema }) };

/** One route for each method of `AdminApi`. */
export const adminRoutes: Record<keyof AdminApi, Route> = {
  catalog: buildAdminRoute('GET', '/catalog', 'Read the live definitions', { response: catalogDocumentSchema }),
  peers: buildAdminRoute('GET', '/peers', "Read each peer's backlog and last error", { response: peerListSchema }),
  applyCatalog: buildAdminRoute('POST', '/catalog', 'Merge definitions into the catalog', {
    args: ['body', 'query'],
    query: z.strictObject({ dryRun: z.boolean().optional() }),
    request: catalogDocumentSchema,
    response: applyResponseSchema,
  }),

  queues: buildAdminRoute('GET', '/queues', 'List the queues, with their depths', {
    query: pageRequestSchema,
    response: queues.queuePageSchema,
  }),
  queue: buildQueueRoute('GET', '', "Read a queue's depth, age, readers and deepest groups", {
    response: queues.queueViewSchema,
  }),
  groups: buildQueueRoute('GET', '/groups', 'List the groups that hold messages', {
    query: pageRequestSchema,
    response: queues.groupPageSchema,
  }),
  group: buildQueueRoute('GET', '/group', "Read a group's state and conversations", {
    ...groupArguments,
    response: queues.groupDetailSchema,
    exactJson: true,
  }),
  blocked: buildQueueRoute('GET', '/blocked', 'List the conversations that are quarantined or backing off', {
    query: queues.blockedRequestSchema,
    response: queues.blockedPageSchema,
  }),
  peek: buildQueueRoute('GET', '/messages', 'List waiting messages, without locking', {
    query: messages.peekRequestSchema,
    response: messages.messagePageSchema,
    exactJson: true,
  }),
  activity: buildQueueRoute('GET', '/activity', 'Follow what is set aside, or processed and retained', {
    query: pageRequestSchema,
    response: messages.activityPageSchema,
    exactJson: true,
  }),
  setAside: buildQueueRoute('GET', '/set-aside', "List a queue's set-aside messages", {
    query: messages.deadLetterRequestSchema,
    response: messages.deadLetterPageSchema,
    exactJson: true,
  }),
  why: buildQueueRoute('GET', '/why', 'Explain why a queue or a conversation is not moving', {
    query: diagnosisRequestSchema,
    response: diagnosisSchema,
  }),

  setActivation: buildQueueRoute('PUT', '/activation', 'Set the target to invoke when a queue has messages', {
    request: activationSchema,
    repeatable: true,
  }),
  removeActivation: buildQueueRoute('DELETE', '/activation', 'Stop starting readers for a queue', {
    query: z.strictObject({ target: activationSchema.shape.target.optional() }),
    repeatable: true,
  }),
  pause: buildQueueRoute('POST', '/pause', 'Stop delivering from a queue; sends still succeed', { repeatable: true }),
  resume: buildQueueRoute('POST', '/resume', 'Deliver from a paused queue again', { repeatable: true }),
  wake: buildQueueRoute('POST', '/wake', 'Start readers now, whatever the schedule or the back-off', {
    repeatable: true,
  }),
  watch: buildQueueRoute('POST', '/watch', 'Retain processed messages briefly, for the next minute', {
    response: messages.watchLeaseSchema,
    repeatable: true,
  }),
  unlock: buildQueueRoute('POST', '/unlock', "Release a reader's lock on a group", {
    ...groupArguments,
    response: z.object({ unlocked: z.boolean() }),
  }),
  retryAll: buildQueueRoute('POST', '/retry', 'Retry the blocked conversations that match', {
    request: queues.blockedRequestSchema,
    optionalBody: true,
    response: bulkResponseSchema,
    repeatable: true,
  }),
  eraseSetAside: buildQueueRoute('DELETE', '/set-aside', 'Erase the set-aside messages that match', {
    query: messages.deadLetterRequestSchema,
    response: bulkResponseSchema,
    repeatable: true,
  }),

  inspect: buildEndpointRoute('GET', '', 'Read both sides of a conversation', {
    response: conversations.conversationDetailSchema,
    exactJson: true,
  }),
  history: buildEndpointRoute('GET', '/messages', "List a conversation's waiting, retained and set-aside messages", {
    query: conversations.historyRequestSchema,
    response: messages.messagePageSchema,
    exactJson: true,
  }),
  retry: buildEndpointRoute('POST', '/retry', "End a conversation's back-off or quarantine now"),
  skip: buildEndpointRoute('POST', '/skip', 'Set aside the message that a conversation is failing on', {
    query: conversations.skipRequestSchema,
  }),
  end: buildEndpointRoute('POST', '/end', 'End one side, as its service would', {
    request: endRequestSchema,
    optionalBody: true,
  }),
  resend: buildEndpointRoute('POST', '/set-aside/resend', 'Send a set-aside message again', {
    request: messages.deadLetterSelectorSchema,
    response: messages.resendResponseSchema,
  }),
  eraseMessage: buildEndpointRoute('POST', '/set-aside/erase', 'Erase one set-aside message', {
    request: messages.deadLetterSelectorSchema,
  }),
  erase: buildEndpointRoute('DELETE', '', 'Erase a conversation and all its messages', {
    query: conversations.eraseRequestSchema,
    response: conversations.eraseResponseSchema,
  }),
};
