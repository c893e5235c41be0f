import type { Hono } from 'hono';
import { LRUCache } from 'lru-cache';
import { INTERRUPT_PATH, INTERRUPT_SIGNAL, WAIT_ID_HEADER } from './headers.ts';

const MAX_EARLY_INTERRUPTS = 10_000;

/**
 * Lets a caller end its waiting receive and still read the response. If it closed the connection instead, a batch that
 * was already on its way would stay locked. Only a server that is one process can find the receive.
 */
export function addInterruptRoute(app: Hono): void {
  const controllersByWaitId = new Map<string, AbortController>();
  /** An interrupt can overtake its receive, since they use different connections. */
  const earlyInterrupts = new LRUCache<string, true>({ max: MAX_EARLY_INTERRUPTS });

  app.use('/queues/:queue/receive', async (c, next) => {
    const id = c.req.header(WAIT_ID_HEADER);
    if (id === undefined) return next();
    const controller = new AbortController();
    if (earlyInterrupts.has(id)) controller.abort();
    controllersByWaitId.set(id, controller);
    c.set(INTERRUPT_SIGNAL as never, controller.signal as never);
    await next().finally(() => controllersByWaitId.delete(id));
  });
  app.post(INTERRUPT_PATH, (c) => {
    const id = c.req.header(WAIT_ID_HEADER) ?? '';
    earlyInterrupts.set(id, true);
    controllersByWaitId.get(id)?.abort();
    return c.json({});
  });
}
