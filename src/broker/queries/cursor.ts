import type * as z from 'zod';
import { ParleyError } from '../../protocol/errors.ts';

/** Encodes the position at which a listing continues as an opaque cursor. */
export const encodeCursor = (position: unknown): string => Buffer.from(JSON.stringify(position)).toString('base64url');

export const toNextCursor = (position: unknown): { cursor?: string } =>
  position === undefined ? {} : { cursor: encodeCursor(position) };

export function decodeCursor<Position>(schema: z.ZodType<Position>, cursor: string | undefined): Position | undefined {
  try {
    return cursor === undefined ? undefined : schema.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw createInvalidCursorError();
  }
}

export function createInvalidCursorError(): ParleyError {
  return new ParleyError(
    'invalid_request',
    'The cursor was not returned by this listing. Repeat the request without it.',
  );
}
