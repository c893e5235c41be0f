// A queue has one activation, but during a deploy or a move between stacks several resources declare one. Each has a
// claim, and the last claim is in effect, so deleting a resource restores the activation that it displaced.
import type { ActivationClaim } from '../../core/records/admin-types.ts';
import type { Activation } from '../../protocol/activation.ts';

/** Records what an operator has changed since the last deploy. New options for the same target keep their owner. */
export function syncClaims(claims: ActivationClaim[], current: Activation | undefined): ActivationClaim[] {
  const last = claims.at(-1);
  if (!last) return current ? [{ activation: current }] : [];
  const replacesLast = last.owner === undefined || last.activation?.target === current?.target;
  return replacesLast ? claims.with(-1, { ...last, activation: current }) : [...claims, { activation: current }];
}

export function addClaim(claims: ActivationClaim[], owner: string, activation: Activation): ActivationClaim[] {
  return [...removeClaim(claims, owner), { owner, activation }];
}

/**
 * Keeps the claim's index, so that an update and its rollback leave the order as it was, and discards an operator's
 * override of it. A resource that has no claim yet takes over the one that has no owner.
 */
export function updateClaim(claims: ActivationClaim[], owner: string, activation: Activation): ActivationClaim[] {
  const ownIndex = claims.findIndex((claim) => claim.owner === owner);
  const index = ownIndex === -1 ? claims.findIndex((claim) => claim.owner === undefined) : ownIndex;
  if (index === -1) return addClaim(claims, owner, activation);
  const laterClaims = claims.slice(index + 1).filter((claim) => claim.owner !== undefined);
  return [...claims.slice(0, index), { owner, activation }, ...laterClaims];
}

/** If `owner` has no claim, `untrackedTarget` identifies its activation among those that have no owner. */
export function removeClaim(claims: ActivationClaim[], owner: string, untrackedTarget?: string): ActivationClaim[] {
  if (untrackedTarget === undefined || claims.some((claim) => claim.owner === owner)) {
    return claims.filter((claim) => claim.owner !== owner);
  }
  return claims.filter((claim) => claim.owner !== undefined || claim.activation?.target !== untrackedTarget);
}
