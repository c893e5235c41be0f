import * as z from 'zod';
import { activationSchema } from './activation.ts';
import { createBoundedDurationSchema, labelSchema, safeNameSchema } from './fields.ts';
import { DEFAULT_DUE_SHARDS, MAX_DUE_SHARDS } from './limits.ts';

const toMetadata = (description: string) => ({ description });

const bodyShapeFields = {
  format: z.enum(['json', 'text', 'xml', 'binary', 'empty']).optional().meta(toMetadata('Default: json.')),
  schema: z
    .unknown()
    .optional()
    .meta({
      type: ['object', 'boolean', 'string', 'array'],
      ...toMetadata(
        'A JSON Schema for json or text. For xml, an XSD or a list of them, each as text or as {path, text}.',
      ),
    }),
  fragment: z
    .boolean()
    .optional()
    .meta(toMetadata('For xml with no schema: accept any number of top-level elements, and text.')),
};

const sharedTypeSchema = z.strictObject(bodyShapeFields);

const contractTypeSchema = z.strictObject({
  sentBy: z.enum(['initiator', 'target', 'any']),
  ...bodyShapeFields,
  replies: z.array(labelSchema).optional().meta(toMetadata('The message types that reply to this one.')),
  replyWithin: createBoundedDurationSchema(1)
    .optional()
    .meta(toMetadata('If no reply arrives within this duration, the sender receives parley.ReplyTimeout.')),
  expiresAfter: createBoundedDurationSchema(1)
    .optional()
    .meta(toMetadata('A message that is still unread after this duration is dead-lettered (set aside).')),
});

const acceptanceSchema = z.strictObject({
  name: labelSchema,
  from: z
    .array(safeNameSchema)
    .min(1)
    .optional()
    .meta(toMetadata('The services that may begin a conversation under this contract. Default: any.')),
  queue: safeNameSchema
    .optional()
    .meta(toMetadata("The queue for this contract's messages. Default: the service's queue.")),
});

const serviceSchema = z.strictObject({
  queue: safeNameSchema.optional().meta(toMetadata('Default: a queue named after the service.')),
  contracts: z
    .array(z.union([labelSchema, acceptanceSchema], 'give the name of a contract, or {name, from?, queue?}'))
    .optional()
    .meta(toMetadata('The contracts that the service accepts as a target. With none, it can only initiate.')),
});

const queueSchema = z.strictObject({
  targetGroups: z
    .enum(['none', 'named', 'existing'])
    .optional()
    .meta(toMetadata("Whether initiators may choose the target's conversation group.")),
  activation: activationSchema
    .optional()
    .meta(toMetadata('The target to invoke when messages are waiting. If omitted, the current activation is kept.')),
  maxAttempts: z.int().min(1).max(1000).optional().meta(toMetadata('Failures before onPoison applies. Default: 10.')),
  onPoison: z.enum(['quarantine', 'end']).optional().meta(toMetadata('Default: quarantine.')),
  retention: createBoundedDurationSchema(1)
    .optional()
    .meta(toMetadata('How long processed messages are kept for operators.')),
  shards: z
    .int()
    .min(1)
    .max(64)
    .optional()
    .meta(toMetadata('Partitions of the ready index. Default: 4. Never shrinks.')),
});

const peerSchema = z.strictObject({
  url: z.string().max(2048).optional().meta(toMetadata('HTTPS, except on loopback. Omit it for a peer that collects.')),
  region: z
    .string()
    .regex(/^[a-z]{2,}(-[a-z]+)+-\d+$/, 'use a name such as "eu-west-1"')
    .optional()
    .meta(toMetadata('The region to sign requests for, if the URL does not include it.')),
  role: z
    .string()
    .regex(/^arn:[\w-]+:iam::\d{12}:role\/[\w+=,.@/-]{1,576}$/, "use an IAM role's ARN")
    .optional()
    .meta(toMetadata('The IAM role to assume for calls to the peer, if it is in another account.')),
  collect: z.boolean().optional().meta(toMetadata('Fetch messages from this peer, which cannot reach this broker.')),
  drain: z.boolean().optional().meta(toMetadata('Begin no new conversations on this peer.')),
});

/** `null` in place of a definition retires it. */
function createSectionSchema<Definition extends z.ZodType>(nameSchema: z.ZodString, definitionSchema: Definition) {
  return z.record(nameSchema, definitionSchema.nullable());
}

/**
 * The document that users write and `POST /admin/catalog` takes. `applyDocument` validates what a schema cannot
 * express.
 */
export const catalogDocumentSchema = z.strictObject({
  $schema: z.string().optional().meta(toMetadata('For editors; the broker ignores it.')),
  dueShards: z
    .int()
    .min(DEFAULT_DUE_SHARDS)
    .max(MAX_DUE_SHARDS)
    .optional()
    .meta(toMetadata('Partitions of the index of timers and waiting sends. Default: 4. Never shrinks.')),
  messageTypes: createSectionSchema(labelSchema, sharedTypeSchema)
    .optional()
    .meta(toMetadata('Types that several contracts use, by name.')),
  contracts: createSectionSchema(labelSchema, createSectionSchema(labelSchema, contractTypeSchema))
    .optional()
    .meta(toMetadata('Which types each side may send.')),
  queues: createSectionSchema(safeNameSchema, queueSchema).optional().meta(toMetadata('The queues, by name.')),
  services: createSectionSchema(safeNameSchema, serviceSchema)
    .optional()
    .meta(toMetadata('The services that take part in conversations, by name.')),
  peers: createSectionSchema(safeNameSchema, peerSchema).optional().meta(toMetadata('Other brokers.')),
  routes: createSectionSchema(safeNameSchema, z.array(safeNameSchema).min(1))
    .optional()
    .meta(toMetadata('The peers that host a service.')),
});

export type CatalogDocument = z.input<typeof catalogDocumentSchema>;
export type ParsedDocument = z.output<typeof catalogDocumentSchema>;
export type BodyShape = z.input<typeof sharedTypeSchema>;
export type TypeEntry = z.input<typeof contractTypeSchema>;
export type AcceptanceEntry = z.input<typeof acceptanceSchema>;
export type ServiceEntry = z.input<typeof serviceSchema>;
export type QueueEntry = z.input<typeof queueSchema>;
export type PeerEntry = z.input<typeof peerSchema>;
