import * as z from 'zod';
import { instantSchema, labelSchema, messageIdSchema } from '../fields.ts';
import { messageSchema } from '../responses.ts';
import { cursorSchema, pageRequestSchema } from './paging.ts';

const reasonSchema = z.enum(['expired', 'discarded', 'skipped', 'unhandled']);

/** `service` and `conversation` identify the receiving endpoint, and `from` is the sending service. */
export const messageViewSchema = messageSchema.extend({
  status: z.enum(['queued', 'processing', 'quarantined', 'processed', 'set_aside']),
  /** `reason` and `setAsideAt` are present on a dead letter. */
  reason: reasonSchema.optional(),
  setAsideAt: instantSchema.optional(),
  /** Present once an operator has erased or resent the dead letter. Its `body` is then `null`. */
  cleared: z.enum(['erased', 'resent']).optional(),
  /** Present while the message is waiting. */
  group: z.string().optional(),
});
export const messagePageSchema = z.object({ messages: z.array(messageViewSchema), cursor: cursorSchema });

export const peekRequestSchema = pageRequestSchema.extend({ group: labelSchema.optional() });

/** `cursor` is always present. If `more` is true, the next page is available immediately. */
export const activityPageSchema = z.object({
  messages: z.array(messageViewSchema),
  cursor: z.string(),
  more: z.boolean(),
});

export const deadLetterRequestSchema = pageRequestSchema.extend({
  reason: reasonSchema.optional(),
  before: instantSchema.optional(),
});
/** `service` and `conversation` identify the receiving endpoint. */
export const deadLetterViewSchema = messageSchema.extend({ reason: reasonSchema, setAsideAt: instantSchema });
export const deadLetterPageSchema = z.object({ messages: z.array(deadLetterViewSchema), cursor: cursorSchema });

/** Identifies one dead letter of an endpoint. A system message has `sequence` 0, so it also requires `id`. */
export const deadLetterSelectorSchema = z
  .strictObject({ sequence: z.int().min(0), id: messageIdSchema.optional() })
  .refine(
    ({ sequence, id }) => sequence > 0 || id !== undefined,
    'a system message has sequence 0, so give its id too',
  );

/** The endpoint that sent the copy, which may be of a new conversation. `sequence` is 0 for a system message. */
export const resendResponseSchema = z.object({ service: z.string(), conversation: z.string(), sequence: z.int() });

export type MessageView = z.infer<typeof messageViewSchema>;
export type MessagePage = z.infer<typeof messagePageSchema>;
export type PeekRequest = z.infer<typeof peekRequestSchema>;
export type ActivityPage = z.infer<typeof activityPageSchema>;
export type DeadLetterRequest = z.infer<typeof deadLetterRequestSchema>;
export type DeadLetterView = z.infer<typeof deadLetterViewSchema>;
export type DeadLetterPage = z.infer<typeof deadLetterPageSchema>;
export type DeadLetterSelector = z.infer<typeof deadLetterSelectorSchema>;
export type ResendResponse = z.infer<typeof resendResponseSchema>;

export const watchLeaseSchema = z.object({
  /** The time until every broker process has loaded the lease. */
  readyInSeconds: z.number(),
  expiresInSeconds: z.number(),
});
export type WatchLease = z.infer<typeof watchLeaseSchema>;
