import * as z from 'zod';
import { instantSchema, messageIdSchema } from '../fields.ts';
import { conversationViewSchema, messageSchema } from '../responses.ts';
import { pageRequestSchema } from './paging.ts';

/** The view's `state` is renamed `status`, because `parseExact` treats every `state` key as a group's JSON state. */
export const endpointViewSchema = conversationViewSchema.omit({ state: true }).extend({
  status: conversationViewSchema.shape.state,
  /** The number of messages, system messages included, that this endpoint has not processed. */
  waiting: z.int(),
  /** Present while a reader holds the lock on its group. */
  lock: z.object({ since: instantSchema, until: instantSchema }).optional(),
  /** The message that caused `failure`. */
  blocking: messageSchema.optional(),
});

/** `side` is the requested endpoint, and `far` is the opposite endpoint. */
export const conversationDetailSchema = z.object({ side: endpointViewSchema, far: endpointViewSchema });

export const historyRequestSchema = pageRequestSchema.extend({
  /** Starts shortly before the first waiting message, instead of at the conversation's first message. */
  recent: z.boolean().optional(),
});

/** With `id`, the message is skipped only if it is still the blocking message. */
export const skipRequestSchema = z.strictObject({ id: messageIdSchema.optional() });

export const eraseRequestSchema = z.strictObject({
  /** Erases even if an endpoint has not ended or has an unread system message. Neither endpoint is notified. */
  force: z.boolean().optional(),
});
/** The caller repeats the call until `done` is true. */
export const eraseResponseSchema = z.object({ records: z.int(), done: z.boolean() });

export type EndpointView = z.infer<typeof endpointViewSchema>;
export type ConversationDetail = z.infer<typeof conversationDetailSchema>;
export type HistoryRequest = z.infer<typeof historyRequestSchema>;
export type SkipRequest = z.infer<typeof skipRequestSchema>;
export type EraseRequest = z.infer<typeof eraseRequestSchema>;
export type EraseResponse = z.infer<typeof eraseResponseSchema>;
