import * as z from 'zod';
import { instantSchema, jsonTextSchema } from './fields.ts';

const sentMessagesSchema = z.array(
  z.object({
    sequence: z.int(),
    /** With `awaitReply`: the part before the dot in the `id` of each message that this side receives. */
    senderId: z.string().optional(),
  }),
);

export const beginResponseSchema = z.object({ conversation: z.string(), group: z.string(), sent: sentMessagesSchema });
export const sendResponseSchema = z.object({ sent: sentMessagesSchema });
/** One result per action, in order: a `BeginResponse`, a `SendResponse`, or `{}`. */
export const transactionResponseSchema = z.object({ results: z.array(beginResponseSchema.partial()) });

export const messageSchema = z.object({
  /** The same on every delivery. */
  id: z.string(),
  /** On a resent message: the `id` that it had when it was first sent. */
  originalId: z.string().optional(),
  conversation: z.string(),
  service: z.string(),
  from: z.string(),
  contract: z.string(),
  type: z.string(),
  /** Starts at 1 in each direction. It is 0 for a system message. */
  sequence: z.int(),
  replyTo: z.int().optional(),
  /** Its type lists no replies, and its sender waits for a message whose `respondsTo` is this `sequence`. */
  awaited: z.literal(true).optional(),
  respondsTo: z.int().optional(),
  /** `null` for the `empty` format. */
  body: jsonTextSchema,
  sentAt: instantSchema,
  traceparent: z.string().optional(),
});

export const batchSchema = z.object({
  lock: z.string(),
  lockedUntil: instantSchema,
  queue: z.string(),
  group: z.string(),
  /** `null` when the group has none. */
  state: jsonTextSchema,
  /** The delivery attempt of the first message: 1, plus the failures counted against it. */
  attempt: z.int(),
  messages: z.array(messageSchema),
  /** A lock on this message has expired before. Renew the lock before handling it, so that a crash is counted. */
  mustConfirm: z.boolean().optional(),
});

export const peekNextResponseSchema = z.object({
  /** Absent if the wait timed out. */
  message: messageSchema.optional(),
  /** The message was taken earlier, under the same `replyTo` or `key`. */
  taken: z.boolean().optional(),
  /** For `take`. Absent means 0. */
  epoch: z.int().optional(),
  /** With `replyTo` and no message: `ended` if this side has ended, and `closed` if the request is no longer open. */
  request: z.enum(['open', 'closed', 'ended']).optional(),
});
export const takeResponseSchema = z.object({
  /** The message that the caller now owns. Absent if it was no longer available: peek again. */
  id: z.string().optional(),
  /** Earlier messages are still unread. */
  outOfOrder: z.boolean().optional(),
  /** With `replyTo`: a call with another `key` had taken the reply. */
  takenByOther: z.boolean().optional(),
});

export const renewResponseSchema = z.object({ lockedUntil: instantSchema });
export const stateResponseSchema = z.object({ state: jsonTextSchema });

export const failureViewSchema = z.object({
  attempts: z.int(),
  error: z.string().optional(),
  retryAt: instantSchema.optional(),
  quarantined: z.boolean(),
});

export const conversationViewSchema = z.object({
  conversation: z.string(),
  service: z.string(),
  role: z.enum(['initiator', 'target']),
  /** The service on the other side. */
  with: z.string(),
  contract: z.string(),
  queue: z.string(),
  group: z.string(),
  priority: z.int(),
  /** `ended`: this side has; `peer_ended`: the other has; `closed`: both; `expired`: its lifetime is over. */
  state: z.enum(['open', 'ended', 'peer_ended', 'expired', 'closed']),
  /** The last sequence that this side sent. */
  sent: z.int(),
  /** The last sequence from the other side that this side has processed. */
  read: z.int(),
  begunAt: instantSchema,
  expiresAt: instantSchema.optional(),
  timers: z.array(z.object({ name: z.string().nullable(), at: instantSchema })),
  /** This side's requests whose reply it has not read. */
  openRequests: z.array(z.int()),
  failure: failureViewSchema.optional(),
});

export const messageStatusSchema = z.object({
  status: z.enum(['in_transit', 'queued', 'processing', 'quarantined', 'processed', 'expired', 'discarded']),
  /** Why the message was dead-lettered. */
  reason: z.enum(['expired', 'discarded', 'skipped', 'unhandled']).optional(),
  /** The last transport error, while `in_transit`. */
  error: z.string().optional(),
});

export type BeginResponse = z.infer<typeof beginResponseSchema>;
export type SendResponse = z.infer<typeof sendResponseSchema>;
export type TransactionResponse = z.infer<typeof transactionResponseSchema>;
export type ActionResult = TransactionResponse['results'][number];
export type Message = z.infer<typeof messageSchema>;
export type Batch = z.infer<typeof batchSchema>;
export type PeekNextResponse = z.infer<typeof peekNextResponseSchema>;
export type TakeResponse = z.infer<typeof takeResponseSchema>;
export type RenewResponse = z.infer<typeof renewResponseSchema>;
export type StateResponse = z.infer<typeof stateResponseSchema>;
export type FailureView = z.infer<typeof failureViewSchema>;
export type ConversationView = z.infer<typeof conversationViewSchema>;
export type MessageStatus = z.infer<typeof messageStatusSchema>;
