import type { EndpointAddress } from './endpoint-types.ts';

/** The lease on one of a queue's reader slots. */
export interface Slot {
  token: string;
  until: number;
  /** A reader has consumed the token. */
  running?: true;
  /** Until it is `running`: when its reader was last invoked. */
  invokedAt?: number;
  /** Until it is `running`: the token of the lock that a send acquired for its reader. */
  handoffLock?: string;
}

/** One per queue that is activated or has had a failure. */
export interface Monitor {
  recheckAt?: number;
  backoff?: Backoff;
  /** The number of readers that remained when one last exited because its target was throttled. */
  readerLimit?: { count: number; setAt: number };
  /** The current or next window of the schedule whose JSON is `scheduleJson`. */
  window?: { scheduleJson: string; opensAt: number; holdUntil?: number };
  /** The message types that failed most recently. */
  failingTypes?: FailingType[];
  /** Present while quarantined conversations may be the result of an outage. */
  recovery?: Recovery;
}

/** The ways in which a target can run without making progress. */
export type IdleTargetCode = 'batchReleased' | 'returnedWithoutReceive' | 'failedWithoutReceive';

/** No reader starts before `retryAt`, because the queue's target or peer has failed `count` times in a row. */
export interface Backoff {
  count: number;
  retryAt: number;
  error: string;
  /** For a peer: the time of the first failure. */
  since?: number;
  transient?: true;
  /** Present if the target ran. Otherwise it could not be invoked. Not part of any API response. */
  code?: IdleTargetCode;
}

export interface FailingType {
  /** Empty for failures of unknown type, which a message of any type matches. */
  type: string;
  failedAt: number;
  /** The lock time of a batch in which a message of this type succeeded. */
  succeededAt?: number;
  /** No success has been recorded since `failedAt`. */
  awaitingSuccess?: true;
}

export interface Recovery {
  /** When the next check is due. Absent while recovery waits for a success. */
  checkAt?: number;
  /** Every conversation that was quarantined before this time has a poison message. */
  poisonBefore?: number;
  /** The conversation that is being retried early, with its `cursor` and `attempts` at `startedAt`. */
  probe?: EndpointAddress & { cursor: number; attempts: number; startedAt: number };
  /** The probe succeeded, and the other conversations are being retried from this index position. */
  retrying?: { after?: [number, string, string, string] };
}
