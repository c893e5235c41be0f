import * as z from 'zod';
import { createBoundedDurationSchema } from './fields.ts';
import { declareLimit } from './limit-messages.ts';
import { limits } from './limits.ts';

const BATCH_TOO_LARGE = declareLimit(
  'messagesPerCall',
  'is too large for one batch',
  'Lower it: the target is invoked again for the remaining messages.',
);

export const scheduleSchema = z.strictObject({
  cron: z.string().min(1).max(200),
  /** An IANA name. Default: UTC. */
  timezone: z.string().min(1).max(100).optional(),
  /** Default: until the queue is empty. */
  for: createBoundedDurationSchema(1).optional(),
});

export const activationSchema = z.strictObject({
  /** A Lambda function's name or ARN; on the embedded host, the name of a hosted handler. */
  target: z.string().min(1).max(256),
  mode: z.enum(['push', 'pull']).default('push'),
  maxReaders: z.int().min(0).max(1000).default(1),
  /** The maximum number of messages in one pushed batch. */
  max: z.int().min(1).max(limits.messagesPerCall, BATCH_TOO_LARGE).default(100),
  /** The target's own timeout. */
  timeout: createBoundedDurationSchema(1, 14 * 60).default(30),
  schedule: scheduleSchema.optional(),
});

export type Schedule = z.infer<typeof scheduleSchema>;
export type Activation = z.output<typeof activationSchema>;
export type ActivationInput = z.input<typeof activationSchema>;

/** A push target's response to an event with `rawOmitted`. It asks to be invoked again with only `rawGzip`. */
export const SEND_RAW_RESPONSE = { sendRaw: true } as const;

/** The event that starts a target in `pull` mode. A push target receives a `Batch` instead. */
export interface PullEvent {
  queue: string;
  /** Candidate groups to receive from first. The ready index may not list them yet. */
  groups: string[];
  /** The target must stop receiving early enough to return within this time. */
  timeoutSeconds: number;
}

/** A `pull` target's response when its calls to the broker are throttled. Returning frees its Lambda concurrency. */
export const PULL_THROTTLED_RESPONSE = { throttled: true } as const;
