import * as z from 'zod';
import { handleSchema, safeNameSchema } from '../fields.ts';

export const diagnosisRequestSchema = z.strictObject({
  conversation: handleSchema.optional(),
  /** The service that owns the `conversation` handle, if several services share the queue. */
  service: safeNameSchema.optional(),
});

export const suggestedFixSchema = z.object({
  /** A command line, quoted for a POSIX shell. A word in <angle brackets> is for the operator to fill in. */
  command: z.string(),
  /** What the command does, or when to choose it. */
  note: z.string(),
});

export const findingSchema = z.object({
  cause: z.enum([
    'paused',
    'outside_schedule',
    'locked',
    'backing_off',
    'quarantined',
    'no_activation',
    'target_unreachable',
    'target_not_receiving',
    'hot_group',
    'peer_down',
  ]),
  sentence: z.string(),
  /** Ordered with the most likely fix first. */
  fixes: z.array(suggestedFixSchema),
  /** `group`, `service`, `conversation` and `peer` give the finding's scope, if narrower than the queue. */
  group: z.string().optional(),
  service: z.string().optional(),
  conversation: z.string().optional(),
  peer: z.string().optional(),
});

/**
 * `summary` is the first finding's `sentence`. With no findings, nothing is blocked and it describes the queue's
 * activity.
 */
export const diagnosisSchema = z.object({ summary: z.string(), findings: z.array(findingSchema) });

export type DiagnosisRequest = z.infer<typeof diagnosisRequestSchema>;
export type SuggestedFix = z.infer<typeof suggestedFixSchema>;
export type Finding = z.infer<typeof findingSchema>;
export type Diagnosis = z.infer<typeof diagnosisSchema>;
