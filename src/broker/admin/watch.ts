import { timing } from '../../core/timing.ts';
import type { WatchLease } from '../../protocol/admin-api.ts';
import { CATALOG_CACHE_TTL_MS } from '../runtime/catalog-cache.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { writeControl } from './controls.ts';

/** Starts or extends the queue's watch lease. Unlike a pause or an activation, it starts no reader. */
export async function watchQueue(runtime: BrokerRuntime, queue: string): Promise<WatchLease> {
  const until = runtime.ports.now() + timing.watchLeaseMs;
  await writeControl(runtime, queue, ({ watchedUntil = 0 }) => ({ watchedUntil: Math.max(watchedUntil, until) }));
  await runtime.catalog.refresh();
  return { readyInSeconds: CATALOG_CACHE_TTL_MS / 1000, expiresInSeconds: (until - runtime.ports.now()) / 1000 };
}
