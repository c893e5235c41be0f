/** The broker's guarantees, and the timing and ordering rules that accompany them. */
export type Invariant =
  | 'durability'
  | 'exactly-once order'
  | 'atomicity'
  | 'mutual exclusion'
  | 'contract'
  | 'liveness'
  | 'poison isolation'
  | 'cleanup'
  | 'status'
  | 'idempotency'
  | 'rejections'
  | 'system messages'
  | 'timers'
  | 'groups'
  | 'priority'
  | 'replies'
  | 'deadlines'
  | 'failures'
  | 'recovery';

export class InvariantViolation extends Error {
  override readonly name = 'InvariantViolation';
  readonly invariant: Invariant;

  constructor(invariant: Invariant, detail: string) {
    super(`${invariant}: ${detail}`);
    this.invariant = invariant;
  }
}

export function assertInvariant(condition: unknown, invariant: Invariant, detail: string): asserts condition {
  if (!condition) throw new InvariantViolation(invariant, detail);
}
