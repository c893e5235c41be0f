import * as z from 'zod';

export const catalogChangeSchema = z.object({
  change: z.enum(['added', 'changed', 'retired']),
  /** Such as `contracts.Restock.SoldOut`. */
  path: z.string(),
});
export const applyResponseSchema = z.object({
  version: z.int(),
  dryRun: z.boolean(),
  changes: z.array(catalogChangeSchema),
});

export type CatalogChange = z.infer<typeof catalogChangeSchema>;
export type ApplyResponse = z.infer<typeof applyResponseSchema>;
