import type { Hono } from 'hono';
import * as z from 'zod';
import { ParleyError } from '../../../protocol/errors.ts';
import { validateJson } from '../../../protocol/exact-json.ts';
import { parseInput } from '../../../protocol/validate.ts';
import type { StorageAddress } from '../storage/address.ts';
import type { Wiring } from '../wiring.ts';

/** The broker schedules no event further ahead than this, and an early event is harmless. */
const MAX_SCHEDULE_DELAY_MS = 15 * 60_000;

const keySchema = z.strictObject({
  table: z.enum(['conversations', 'queues', 'catalog']),
  partition: z.string(),
  sort: z.string(),
});
const scheduledEventSchema = z.union([
  z.strictObject({ record: keySchema }),
  z.strictObject({ queue: z.string() }),
  z.strictObject({ peer: z.string() }),
  z.strictObject({ recovery: z.string() }),
]);
const notificationSchema = z.union([
  z.strictObject({ records: z.array(z.strictObject({ queue: z.string(), key: keySchema })) }),
  z.strictObject({ at: z.number(), wake: scheduledEventSchema }),
]);

/** What a direct client sends in place of a stream record or an SQS delay message. */
export type ChangeNotification = z.infer<typeof notificationSchema>;

/**
 * Adds the routes that `createDirectPorts` calls. `address` is undefined with a fake clock, which another process
 * cannot follow.
 */
export function addDirectRoutes(app: Hono, wiring: Wiring, address: StorageAddress | undefined): void {
  app.get('/local/storage', (c) => {
    if (address) return c.json(address);
    throw new ParleyError(
      'forbidden',
      "A test kit has a fake clock, which another process cannot follow. Use the kit's own connection, which is direct.",
    );
  });
  app.post('/local/hints', async (c) => {
    const notification = parseInput(notificationSchema, validateJson(await c.req.text(), 'The request'), 'request');
    if ('records' in notification) {
      wiring.notifyChanges(notification.records);
    } else {
      const dueAt = Math.min(notification.at, wiring.ports.now() + MAX_SCHEDULE_DELAY_MS);
      await wiring.ports.scheduleEvent(dueAt, notification.wake);
    }
    return c.json({});
  });
}
