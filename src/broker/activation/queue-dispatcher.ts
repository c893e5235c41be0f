import type { Activation } from '../../protocol/activation.ts';
import type { Batch } from '../../protocol/responses.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import type { SlotLease } from './slot-lease.ts';

/** One run of a queue's reader, in the slot that was claimed for it. */
export interface Reader {
  runtime: BrokerRuntime;
  queue: string;
  lease: SlotLease;
  /** Groups that were waiting when the reader was started. */
  groups: string[];
  /** The time by which the reader must have returned, in epoch ms. */
  deadline: number;
  signal: AbortSignal | undefined;
  /** From a direct handoff: a batch whose lock has been confirmed. */
  handoffBatch?: Batch;
  /** From a direct handoff: the lock to release unless `handoffBatch` is delivered. */
  handoffLock?: string;
}

/** One way of delivering a queue's messages to a destination. */
export interface QueueDispatcher<Destination> {
  /**
   * Delivers until the queue is empty, the destination fails, `reader.deadline` nears or `reader.signal` aborts. It
   * extends the lease before each delivery, and afterwards frees the slot and has the queue checked again.
   */
  dispatch(reader: Reader, destination: Destination): Promise<void>;
}

/** The dispatcher for each `DispatchConfig.kind`. The destination of `peer` is the peer's name. */
export interface QueueDispatchers extends Record<Activation['mode'], QueueDispatcher<Activation>> {
  peer: QueueDispatcher<string>;
}
