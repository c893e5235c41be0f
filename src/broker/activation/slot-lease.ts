import { holdSlot, type SlotClaim } from '../../core/activation/slots.ts';
import type { Snapshot } from '../../core/transaction/unit-of-work.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

/** A lease is extended this much further than requested, so that the slot is seldom written. */
const LEASE_MARGIN_MS = 10_000;

/** A dispatcher's lease on the slot that was claimed for it. */
export interface SlotLease {
  /** The slot with this dispatcher's own token. */
  slotClaim: SlotClaim;
  /** Ensures that the lease lasts until `time`. Returns false if another dispatcher holds the slot. */
  extendUntil(time: number, snapshot?: Snapshot): Promise<boolean>;
}

export function createSlotLease(runtime: BrokerRuntime, initialClaim: SlotClaim): SlotLease {
  const slotClaim = { ...initialClaim, token: runtime.newId() };
  let expiresAt = 0;
  async function extendUntil(time: number, snapshot?: Snapshot): Promise<boolean> {
    if (expiresAt >= time) return true;
    const isHeld = await runTransaction(
      runtime,
      (unitOfWork) => holdSlot(unitOfWork, initialClaim, slotClaim.token, time + LEASE_MARGIN_MS),
      { snapshot },
    );
    if (isHeld) expiresAt = time + LEASE_MARGIN_MS;
    return isHeld;
  }
  return { slotClaim, extendUntil };
}
