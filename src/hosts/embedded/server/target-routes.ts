import type { Hono } from 'hono';
import * as z from 'zod';
import { validateJson } from '../../../protocol/exact-json.ts';
import { parseInput } from '../../../protocol/validate.ts';
import { type TargetRegistry, toWireOutcome } from '../handlers/target-registry.ts';

const targetRequestSchema = z.strictObject({ target: z.string() });
const invocationSchema = targetRequestSchema.extend({
  event: z.string(),
  timeoutMs: z
    .number()
    .min(0)
    .max(2 ** 31 - 1),
});

/**
 * Adds the routes by which direct clients, and other hosts on the same engine, validate and invoke this host's targets.
 */
export function addTargetRoutes(app: Hono, targets: TargetRegistry): void {
  const parseBody = <Schema extends z.ZodType>(schema: Schema, text: string): z.output<Schema> =>
    parseInput(schema, validateJson(text, 'The request'), 'request');

  app.get('/local/host', (c) => c.json(targets.describeHost()));
  app.post('/local/check-target', async (c) => {
    const { target } = parseBody(targetRequestSchema, await c.req.text());
    return c.json({ error: await targets.validateTarget(target) });
  });
  app.post('/local/invoke', async (c) => {
    const invocation = parseBody(invocationSchema, await c.req.text());
    return c.json(toWireOutcome(await targets.invokeLocally(invocation)));
  });
}
