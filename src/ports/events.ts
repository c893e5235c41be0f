/** For logs, metrics and alarms. It never holds a body or state. */
export type BrokerEvent =
  | { event: 'failed' | 'quarantined'; queue: string; service: string; conversation: string; attempts: number }
  | { event: 'set_aside'; queue: string; service: string; conversation: string; reason: string; count: number }
  | { event: 'activation_failed'; queue: string; error: string }
  /** With `outsideSchedule`, the queue's messages are waiting for its schedule, as intended. */
  | { event: 'queue_age'; queue: string; seconds: number; outsideSchedule?: true }
  /** An endpoint ended while it had `count` timers set. */
  | { event: 'timers_cancelled'; queue: string; service: string; conversation: string; count: number }
  /** `seconds` is how long the peer has been failing. */
  | { event: 'peer_stuck'; peer: string; error: string; seconds: number }
  | { event: 'conversation_lost'; peer: string; service: string; conversation: string; code: string }
  /** The deployed scheduler's heartbeat. */
  | { event: 'sweep_completed' }
  /** A post-commit task failed, and the sweep will repeat it. */
  | { event: 'deferred'; during: string; error: string }
  | { event: 'error'; during: string; error: string };
