import * as z from 'zod';
import {
  createBoundedDurationSchema,
  durationSchema,
  handleSchema,
  instantSchema,
  jsonTextSchema,
  labelSchema,
  messageIdSchema,
  safeNameSchema,
} from './fields.ts';
import { declareLimit } from './limit-messages.ts';
import { limits } from './limits.ts';

const DESCRIPTION_TOO_LONG = declareLimit('descriptionLength', 'is too long', 'Shorten it.');
const TOO_MANY_MESSAGES = declareLimit('messagesPerCall', 'is for too many messages', 'Use several calls.');
const LOCK_TOO_LONG = declareLimit('lockSeconds', 'is too long', 'Take a shorter lock and renew it.');
const WAIT_TOO_LONG = declareLimit('waitSeconds', 'is too long', 'Receive again after a shorter wait.');

const descriptionSchema = z.string().max(limits.descriptionLength, DESCRIPTION_TOO_LONG);
const errorCodeSchema = z.union([labelSchema, z.int()]);

export const outgoingMessageSchema = z.strictObject({
  /** May be omitted if this endpoint can send only one type. */
  type: labelSchema.optional(),
  /** For `text`, `xml` and `binary` (base64), the text of a JSON string. */
  body: jsonTextSchema.optional(),
  replyTo: z.int().min(1).optional(),
  /** Used instead of `replyTo`: the sequence of the `awaited` message that this one responds to. */
  respondsTo: z.int().min(1).optional(),
  /** Reserves the reply for a peek with `replyTo`, so that no reader of the queue gets it. */
  awaitReply: z.boolean().optional(),
  /** Overrides the call's `traceparent` header for this message. */
  traceparent: z.string().optional(),
});
const messagesSchema = z.array(outgoingMessageSchema).max(limits.messagesPerCall, TOO_MANY_MESSAGES);

export const endErrorSchema = z.strictObject({ code: errorCodeSchema, description: descriptionSchema });

export const beginRequestSchema = z.strictObject({
  to: safeNameSchema,
  contract: labelSchema.optional(),
  conversation: safeNameSchema.optional(),
  messages: messagesSchema.optional(),
  group: labelSchema.optional(),
  targetGroup: labelSchema.optional(),
  priority: z.int().min(1).max(10).optional(),
  lifetime: createBoundedDurationSchema(1).optional(),
  /** Fire and forget: ends this endpoint immediately, so that it receives no further message. */
  end: z.boolean().optional(),
});
export const sendRequestSchema = z.strictObject({ messages: messagesSchema.min(1) });
export const endRequestSchema = z.strictObject({ error: endErrorSchema.optional() });
/** Takes either `after` or `at`. `null` cancels the timer. */
export const timerRequestSchema = z.strictObject({
  name: labelSchema.optional(),
  after: durationSchema.nullable().optional(),
  at: instantSchema.nullable().optional(),
});
export const moveRequestSchema = z.strictObject({ group: labelSchema });

const serviceFields = { service: safeNameSchema.optional() };
const endpointFields = { ...serviceFields, conversation: handleSchema };

/** Has exactly one of the five action fields. In a commit, `service` may be a sibling of that field or inside it. */
export const actionSchema = z
  .strictObject({
    ...serviceFields,
    begin: beginRequestSchema.extend(serviceFields).optional(),
    send: sendRequestSchema.extend(endpointFields).optional(),
    // With `afterTimers`, the target of a fire-and-forget conversation ends only once its timers have been handled.
    end: endRequestSchema.extend({ ...endpointFields, afterTimers: z.boolean().optional() }).optional(),
    timer: timerRequestSchema.extend(endpointFields).optional(),
    move: moveRequestSchema.extend(endpointFields).optional(),
  })
  .refine(
    ({ begin, send, end, timer, move }) => [begin, send, end, timer, move].filter(Boolean).length === 1,
    'an action has exactly one of begin, send, end, timer and move',
  );

export const transactionRequestSchema = z.strictObject({ actions: z.array(actionSchema).min(1) });

const lockTokenSchema = z.string().min(1).max(2048);
const lockDurationSchema = createBoundedDurationSchema(1, limits.lockSeconds, LOCK_TOO_LONG).optional();

export const receiveRequestSchema = z
  .strictObject({
    max: z.int().min(1).max(limits.messagesPerCall, TOO_MANY_MESSAGES).optional(),
    wait: createBoundedDurationSchema(0, limits.waitSeconds, WAIT_TOO_LONG).optional(),
    lockFor: lockDurationSchema,
    group: labelSchema.optional(),
    conversation: handleSchema.optional(),
    /** The service that owns the `conversation` handle, if several services share the queue. */
    service: safeNameSchema.optional(),
    /** The reader renews the lock of a batch that has `mustConfirm`. No other lock's expiry then counts as a failure. */
    confirms: z.boolean().optional(),
  })
  .refine((request) => !(request.group && request.conversation), 'give group or conversation, not both');

/** The outcome for the first unprocessed message. With neither field, it is released and no failure is counted. */
const outcomeFields = {
  /** Counts a failure, and the conversation backs off. Long text is truncated. */
  error: z
    .union([z.string(), z.strictObject({ code: errorCodeSchema.optional(), description: z.string() })])
    .optional(),
  /** Redelivers the message after this duration. No failure is counted, even if `error` is set. */
  retryAfter: durationSchema.optional(),
};

/** A handler's result, which is also the response of a push target. */
export const decisionSchema = z.strictObject({
  count: z.int().min(0).optional(),
  /** If omitted, the state is unchanged. `null` deletes it. */
  state: jsonTextSchema.optional(),
  actions: z.array(actionSchema).optional(),
  unhandled: z.array(z.string()).max(limits.messagesPerCall, TOO_MANY_MESSAGES).optional(),
  ...outcomeFields,
});
export const commitRequestSchema = decisionSchema.extend({ lock: lockTokenSchema });
export const rollbackRequestSchema = z.strictObject({
  lock: lockTokenSchema,
  ...outcomeFields,
  /** The reader cannot tell which message failed, so the failure is counted as for an expired lock. */
  crashed: z.boolean().optional(),
});
export const renewRequestSchema = z.strictObject({ lock: lockTokenSchema, lockFor: lockDurationSchema });

const takeEndpointFields = {
  conversation: handleSchema,
  /** The service that owns the `conversation` handle, if several services share the queue. */
  service: safeNameSchema.optional(),
};
const takeSelectorFields = {
  ...takeEndpointFields,
  /** Selects the reply to this request. Default: the next message that is not reserved. */
  replyTo: z.int().min(1).optional(),
  /** With `replyTo`: the request's type lists no replies, so a message without `replyTo` counts as its reply. */
  anyMessage: z.boolean().optional(),
};
export const peekNextRequestSchema = z.strictObject({
  ...takeSelectorFields,
  /** Selects the message that was taken with this key, if there is one. */
  key: labelSchema.optional(),
  wait: createBoundedDurationSchema(0, limits.waitSeconds, WAIT_TOO_LONG).optional(),
});
export const takeRequestSchema = z.strictObject({
  ...takeSelectorFields,
  id: messageIdSchema,
  /** Makes the call idempotent, and lets a peek return the message again. */
  key: labelSchema,
  /** The peek's `epoch`, or 0 if it had none. With it, a delayed copy of a take that returned no `id` takes nothing. */
  epoch: z.int().min(0).optional(),
  /** Takes nothing, and dead-letters the message that was taken under `key`, since no caller received it. */
  discard: z.boolean().optional(),
  /** Takes nothing, and counts this failure against the message. */
  error: z.string().optional(),
});
export const unreserveRequestSchema = z.strictObject({ ...takeEndpointFields, replyTo: z.int().min(1) });

export const stateRequestSchema = z.strictObject({ state: jsonTextSchema });

export type OutgoingMessage = z.infer<typeof outgoingMessageSchema>;
export type EndError = z.infer<typeof endErrorSchema>;
export type BeginRequest = z.infer<typeof beginRequestSchema>;
export type SendRequest = z.infer<typeof sendRequestSchema>;
export type EndRequest = z.infer<typeof endRequestSchema>;
export type TimerRequest = z.infer<typeof timerRequestSchema>;
export type MoveRequest = z.infer<typeof moveRequestSchema>;
export type Action = z.infer<typeof actionSchema>;
export type TransactionRequest = z.infer<typeof transactionRequestSchema>;
export type ReceiveRequest = z.infer<typeof receiveRequestSchema>;
export type Decision = z.infer<typeof decisionSchema>;
export type CommitRequest = z.infer<typeof commitRequestSchema>;
export type RollbackRequest = z.infer<typeof rollbackRequestSchema>;
export type RenewRequest = z.infer<typeof renewRequestSchema>;
export type StateRequest = z.infer<typeof stateRequestSchema>;
export type PeekNextRequest = z.infer<typeof peekNextRequestSchema>;
export type TakeRequest = z.infer<typeof takeRequestSchema>;
export type UnreserveRequest = z.infer<typeof unreserveRequestSchema>;
