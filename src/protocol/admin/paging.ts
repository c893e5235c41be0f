import * as z from 'zod';

/** A page may be short, or even empty, and still have a cursor. The listing ends when it has none. */
export const pageRequestSchema = z.strictObject({
  cursor: z.string().max(8192).optional(),
  limit: z.int().min(1).max(1000).optional(),
});
export const cursorSchema = z.string().optional();

/** The result of a bounded query. If `atLeast` is true, the query stopped early and `count` is a lower bound. */
export const boundedCountSchema = z.object({ count: z.int(), atLeast: z.boolean() });

/** One step of a bulk change. Call again with `cursor` until there is none. */
export const bulkResponseSchema = z.object({ changed: z.int(), cursor: cursorSchema });

export type PageRequest = z.infer<typeof pageRequestSchema>;
export type BoundedCount = z.infer<typeof boundedCountSchema>;
export type BulkResponse = z.infer<typeof bulkResponseSchema>;
