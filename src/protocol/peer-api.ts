import * as z from 'zod';
import type { CallOptions } from './broker-api.ts';
import { instantSchema, jsonTextSchema, labelSchema, messageIdSchema, safeNameSchema } from './fields.ts';
import { limits } from './limits.ts';
import { endErrorSchema } from './requests.ts';
import type { MessageStatus } from './responses.ts';

/** One `post` request must fit the largest message that a service can send, with its envelope. */
export const MAX_POST_BYTES = limits.requestBytes + 64 * 1024;
export const MAX_TRANSFER_BATCHES = 64;

const positionSchema = z.int().min(0);
/** Milliseconds since the Unix epoch, within the range of a `Date`. */
const timestampSchema = z.number().min(0).max(8.64e15);

/** One direction of a conversation. `id` is the initiator's, and `role` is that of `from`. */
const directionSchema = z.object({
  id: z.string().regex(/^[\w-]{16}$/),
  role: z.enum(['initiator', 'target']),
  from: safeNameSchema,
  to: safeNameSchema,
});

// Unknown fields are ignored here, since two brokers are never upgraded at the same moment.
const entrySchema = z.object({
  type: labelSchema,
  sequence: positionSchema,
  body: jsonTextSchema,
  sentAt: timestampSchema,
  replyTo: z.int().min(1).optional(),
  awaited: z.literal(true).optional(),
  respondsTo: z.int().min(1).optional(),
  expiresAt: timestampSchema.optional(),
  originalId: messageIdSchema.optional(),
  traceparent: z
    .string()
    .regex(/^[0-9a-f-]{55}$/)
    .optional(),
});

const beginParametersSchema = z.object({
  contract: labelSchema,
  priority: z.int().min(1).max(10),
  begunAt: timestampSchema,
  expiresAt: timestampSchema.optional(),
  targetGroup: labelSchema.optional(),
  fireAndForget: z.boolean().optional(),
});

/** A transfer batch: consecutive entries of one direction, starting at position `first`. */
const transferBatchSchema = directionSchema.extend({
  /** Included until the peer has acknowledged the conversation. */
  opening: beginParametersSchema.optional(),
  /** Present if the sender has aborted the conversation. `entries` is then ignored. */
  lost: endErrorSchema.optional(),
  first: positionSchema.min(1),
  entries: z.array(entrySchema).min(1).max(limits.messagesPerCall),
});

const ackSchema = directionSchema.extend({
  /** The last position that this acknowledgement covers. */
  cursor: positionSchema,
  /** Present if the conversation is aborted. With `untouched`, none of its messages was or will be delivered. */
  lost: endErrorSchema.optional(),
  untouched: z.boolean().optional(),
});

/** `epoch` is that of the broker that sends the header. It increases when that broker is restored from a backup. */
const peerCallHeaderSchema = z.object({ epoch: z.int().min(0), sentAt: timestampSchema });
/** `to` guards against a URL that leads to the wrong broker. */
const peerRequestSchema = peerCallHeaderSchema.extend({ to: safeNameSchema });
const transferBatchesSchema = z.array(transferBatchSchema).max(MAX_TRANSFER_BATCHES);
const acksSchema = z.array(ackSchema).max(MAX_TRANSFER_BATCHES);

/**
 * `knows` is the receiver's epoch as the caller had recorded it before reading `parcels`. If the receiver is in another
 * epoch, it accepts none of them.
 */
export const postRequestSchema = peerRequestSchema.extend({
  knows: z.int().optional(),
  parcels: transferBatchesSchema,
});
export const postResponseSchema = peerCallHeaderSchema.extend({ acks: acksSchema });
export const collectRequestSchema = peerRequestSchema.extend({
  acks: acksSchema,
  wait: z.number().min(0).max(limits.waitSeconds),
  /** The maximum size of the response. One message is returned even if it is larger. */
  bytes: z.int().min(1).optional(),
});
export const collectResponseSchema = peerCallHeaderSchema.extend({ parcels: transferBatchesSchema });
export const statusRequestSchema = directionSchema.extend({ sequence: z.int().min(1) });

export const peerViewSchema = z.object({
  name: z.string(),
  url: z.string().optional(),
  collect: z.boolean(),
  drain: z.boolean(),
  retired: z.boolean(),
  /** The peer's transmission queue. Like any queue, it can be paused and can have dead letters. */
  queue: z.string(),
  /**
   * The messages that the peer has not acknowledged. With `more`, the counts cover only the first 500 conversations.
   */
  backlog: z.object({
    conversations: z.int(),
    messages: z.int(),
    more: z.boolean(),
    oldestAt: instantSchema.optional(),
  }),
  /** To the nearest minute. */
  lastContactAt: instantSchema.optional(),
  failure: z.object({ error: z.string(), since: instantSchema, attempts: z.int(), retryAt: instantSchema }).optional(),
});
export const peerListSchema = z.object({ peers: z.array(peerViewSchema) });

export type Direction = z.infer<typeof directionSchema>;
export type BeginParameters = z.infer<typeof beginParametersSchema>;
export type TransferBatch = z.infer<typeof transferBatchSchema>;
export type Ack = z.infer<typeof ackSchema>;
export type PeerCallHeader = z.infer<typeof peerCallHeaderSchema>;
export type PostRequest = z.infer<typeof postRequestSchema>;
export type PostResponse = z.infer<typeof postResponseSchema>;
export type CollectRequest = z.infer<typeof collectRequestSchema>;
export type CollectResponse = z.infer<typeof collectResponseSchema>;
export type StatusRequest = z.infer<typeof statusRequestSchema>;
export type PeerView = z.infer<typeof peerViewSchema>;
export type PeerList = z.infer<typeof peerListSchema>;

/** The API for other brokers, served under `/peers/{broker}`, where `broker` is the caller. Each call is idempotent. */
export interface PeerApi {
  /** Delivers transfer batches. A batch with no ack in the response was not processed, and should be resent. */
  post(broker: string, request: PostRequest, options?: CallOptions): Promise<PostResponse>;
  /** Acknowledges the batches that the previous call returned, and then long-polls for more. */
  collect(broker: string, request: CollectRequest, options?: CallOptions): Promise<CollectResponse>;
  status(broker: string, request: StatusRequest): Promise<MessageStatus>;
}
