import * as z from 'zod';
import { activationSchema } from '../activation.ts';
import { instantSchema, jsonTextSchema, labelSchema, safeNameSchema } from '../fields.ts';
import { failureViewSchema } from '../responses.ts';
import { boundedCountSchema, cursorSchema, pageRequestSchema } from './paging.ts';

export const groupViewSchema = z.object({
  group: z.string(),
  /** `blocked` means that every conversation with a waiting message is backing off or quarantined. */
  status: z.enum(['ready', 'locked', 'blocked', 'idle']),
  /** Unprocessed messages, including system messages and those delivered under the current lock. */
  depth: boundedCountSchema,
  /** Conversations that have a waiting message. */
  conversations: boundedCountSchema,
  /** The age of the oldest waiting message. */
  oldestSeconds: z.number().optional(),
  lock: z.object({ since: instantSchema, until: instantSchema }).optional(),
});
export const groupPageSchema = z.object({ groups: z.array(groupViewSchema), cursor: cursorSchema });

/** One endpoint, as a row in a list. */
export const conversationRowSchema = z.object({
  service: z.string(),
  conversation: z.string(),
  with: z.string(),
  contract: z.string(),
  group: z.string(),
  priority: z.int(),
  failure: failureViewSchema.optional(),
});

export const groupDetailSchema = groupViewSchema.extend({
  queue: z.string(),
  state: jsonTextSchema,
  waiting: z.array(conversationRowSchema.extend({ depth: z.int(), oldestSeconds: z.number() })),
});

export const queueViewSchema = z.object({
  queue: z.string(),
  services: z.array(z.string()),
  paused: z.boolean(),
  depth: boundedCountSchema,
  /** Groups that hold messages. */
  groups: boundedCountSchema,
  /** The age of the oldest waiting message. It is a lower bound if `depth.atLeast` is true. */
  oldestSeconds: z.number().optional(),
  /** Activated readers that are running or starting. */
  readers: z.int(),
  /** The number of groups that are currently locked. */
  locked: z.int(),
  activation: activationSchema.optional(),
  /** The start of the next schedule window. Present while the queue is outside its schedule. */
  opensAt: instantSchema.optional(),
  /** The activation backoff. Present while the activation target is failing or receiving nothing. */
  stall: z.object({ attempts: z.int(), error: z.string(), retryAt: instantSchema }).optional(),
  /** `quarantined` and `backingOff` count conversations. */
  quarantined: boundedCountSchema,
  backingOff: boundedCountSchema,
  /** The number of dead letters. */
  setAside: boundedCountSchema,
  retentionSeconds: z.number().optional(),
  /** Up to five of the inspected groups, by descending `depth`. */
  deepest: z.array(groupViewSchema),
});
export const queuePageSchema = z.object({ queues: z.array(queueViewSchema), cursor: cursorSchema });

/** Selects the quarantined or backing-off conversations that match every specified field. */
export const blockedRequestSchema = pageRequestSchema.extend({
  quarantined: z.boolean().optional(),
  /** A case-insensitive substring of the last error. */
  error: z.string().min(1).max(1000).optional(),
  service: safeNameSchema.optional(),
  group: labelSchema.optional(),
});
export const blockedPageSchema = z.object({ conversations: z.array(conversationRowSchema), cursor: cursorSchema });

export type GroupView = z.infer<typeof groupViewSchema>;
export type GroupPage = z.infer<typeof groupPageSchema>;
export type GroupDetail = z.infer<typeof groupDetailSchema>;
export type ConversationRow = z.infer<typeof conversationRowSchema>;
export type QueueView = z.infer<typeof queueViewSchema>;
export type QueuePage = z.infer<typeof queuePageSchema>;
export type BlockedRequest = z.infer<typeof blockedRequestSchema>;
export type BlockedPage = z.infer<typeof blockedPageSchema>;
