import type { StoredCatalog } from '../../catalog/apply.ts';
import type { Activation } from '../../protocol/activation.ts';
import type { BlobBacked } from './message-types.ts';

export interface QueueControl {
  queue: string;
  paused?: true;
  activation?: Activation;
  /** Until then, consumed segments are retained for `timing.watchRetentionMs`. */
  watchedUntil?: number;
}

export type Definitions = BlobBacked<StoredCatalog>;
export type Controls = BlobBacked<QueueControl[]>;

/** One source of a queue's activation. */
export interface ActivationClaim {
  /** The CloudFormation resource that declares it. Absent if the installer did not set it. */
  owner?: string;
  /** Absent if an operator deactivated the queue. */
  activation?: Activation;
}

/** What deploys have declared, as opposed to what operators have applied. */
export interface Deployment {
  /** The ids of the last two catalog documents that were accepted, oldest first. */
  catalogIds: string[];
  /** The live definitions that a deploy declared, as paths such as `services.Stock`. */
  declaredPaths: string[];
  /** By queue, oldest first. The last claim is in effect. */
  claims: [queue: string, claims: ActivationClaim[]][];
}

/** The progress of `parley restore`. It exists only while a restore is unfinished. */
export interface RestoreCheckpoint {
  /** The time to restore to. */
  time: number;
  includesCatalog: boolean;
  /** During `overwriting` the tables are inconsistent, and the functions must not run. */
  phase: 'stopping' | 'overwriting' | 'repaired';
  /** By function name: the reserved concurrency before the restore, or null for none. */
  concurrency: Record<string, number | null>;
  /** The temporary tables to delete. */
  copyNames: string[];
  /** The time from which every function has been stopped. */
  stoppedAt?: number;
}
