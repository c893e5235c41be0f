import * as z from 'zod';
import { DURATION_HELP, toMs } from './duration.ts';
import { declareLimit } from './limit-messages.ts';
import { limits } from './limits.ts';

const NAME_HELP = 'use 1 to 128 letters, digits, "_", "." or "-", starting with a letter or digit';

/** A name that a user chooses and that appears in URLs and IAM policies. */
export const safeNameSchema = z.string().regex(/^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$/, NAME_HELP);

/** A safe name, or a handle that the broker generated. */
export const handleSchema = z.string().regex(/^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$/, NAME_HELP);

export const messageIdSchema = z.string().regex(/^[\w-]{1,64}\.[1-9]\d{0,14}$/, 'is not the id of a message');

/** A name in any Unicode text. A lone surrogate is rejected: UTF-8 would replace it, so two keys could collide. */
export const labelSchema = z
  .string()
  .min(1)
  .max(limits.nameLength, declareLimit('nameLength', 'is too long', 'Shorten it.'))
  .refine((text) => text.isWellFormed(), 'has an unpaired surrogate');

export const durationSchema = z
  .union([z.number(), z.string()], DURATION_HELP)
  .refine((value) => !Number.isNaN(toMs(value)), { error: DURATION_HELP, abort: true })
  .meta({ description: 'Seconds, or text such as "30s", "5m" or "2y".' });

export function createBoundedDurationSchema(
  minSeconds: number,
  maxSeconds = Number.POSITIVE_INFINITY,
  maxMessage = `must be at most ${maxSeconds} s`,
): typeof durationSchema {
  return durationSchema
    .refine((value) => toMs(value) >= minSeconds * 1000, `must be at least ${minSeconds} s`)
    .refine((value) => toMs(value) <= maxSeconds * 1000, maxMessage);
}

/** The exact text of one JSON value. On the wire it is the value itself: see `exact-json.ts`. */
export const jsonTextSchema = z.string().meta({ exactJson: true });
export type JsonText = string;

export const instantSchema = z.iso.datetime({ offset: true });
