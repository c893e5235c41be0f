import type { Catalog } from '../../catalog/catalog.ts';
import type { QueueControl } from '../../core/records/admin-types.ts';
import type { Activation, Schedule } from '../../protocol/activation.ts';
import { toTransmissionQueueName } from '../../protocol/transmission-queue.ts';

/** Selects the `QueueDispatcher` of a queue, and limits its readers. */
export interface DispatchConfig {
  kind: Activation['mode'] | 'peer';
  maxReaders: number;
  schedule?: Schedule;
}

/** One reader is enough, since it sends concurrent posts. It takes no locks, so a second would duplicate them. */
const PEER_DISPATCH: DispatchConfig = { kind: 'peer', maxReaders: 1 };

/** A queue's stored control, and what follows from it and the catalog. */
export interface QueueSettings extends QueueControl {
  /** Present if the broker starts the queue's readers: it has an activation, or belongs to a peer with a URL. */
  dispatch?: DispatchConfig;
}

/** By queue. It has an entry for each stored control and each transmission queue. */
export function buildQueueSettings(catalog: Catalog, controls: QueueControl[]): Map<string, QueueSettings> {
  const settings = new Map<string, QueueSettings>();
  for (const control of controls) {
    settings.set(control.queue, { ...control, dispatch: control.activation && toDispatchConfig(control.activation) });
  }
  for (const { name, url } of catalog.peers.values()) {
    const queue = toTransmissionQueueName(name);
    // An activation that was stored for a transmission queue has no effect.
    const dispatch = url ? PEER_DISPATCH : undefined;
    settings.set(queue, { ...settings.get(queue), queue, activation: undefined, dispatch });
  }
  return settings;
}

function toDispatchConfig({ mode, maxReaders, schedule }: Activation): DispatchConfig {
  return { kind: mode, maxReaders, schedule };
}
