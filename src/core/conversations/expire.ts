import type { Endpoint } from '../records/endpoint-types.ts';
import { keyRanges, refs } from '../records/keys.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { getOppositeEndpoint, saveEndpoint } from './endpoint.ts';

const INITIAL_DEAD_LETTER_LIMIT = 10;
/** The longest delay between consuming a segment and the sweep's writing it as a retained segment. */
const RETENTION_MARGIN_MS = 24 * 60 * 60_000;

/** Whether segments that are retained for `retainMs` can outlive the endpoints of their closed conversation. */
export function outlivesStatus(unitOfWork: UnitOfWork, retainMs: number | undefined): boolean {
  return retainMs !== undefined && retainMs + RETENTION_MARGIN_MS > unitOfWork.environment.keepStatusMs;
}

/** The tick of a pinned, closed conversation: deletes both endpoints if no body is stored under either. */
export function purgeIfEmpty(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const sides = [endpoint, getOppositeEndpoint(unitOfWork, endpoint)];
  const isEmpty = !sides.some((side) => hasStoredBodies(unitOfWork, side));
  for (const side of sides) {
    if (isEmpty) {
      unitOfWork.put(refs.endpoint(side), undefined);
    } else {
      side.purgeAt = unitOfWork.now + Math.max(unitOfWork.environment.keepStatusMs, RETENTION_MARGIN_MS);
      saveEndpoint(unitOfWork, side);
    }
  }
}

function hasStoredBodies(unitOfWork: UnitOfWork, side: Endpoint): boolean {
  const [retained, taken] = [keyRanges.storedBodies('retained', side, 1), keyRanges.storedBodies('taken', side, 1)];
  unitOfWork.requireLoaded(
    [],
    [retained, taken, keyRanges.storedBodies('deadLetter', side, INITIAL_DEAD_LETTER_LIMIT)],
  );
  if (unitOfWork.getRange(retained).length + unitOfWork.getRange(taken).length > 0) return true;
  for (let limit = INITIAL_DEAD_LETTER_LIMIT; ; limit *= 10) {
    const deadLetters = unitOfWork.getRange(keyRanges.storedBodies('deadLetter', side, limit));
    if (deadLetters.some(({ record }) => !record.cleared)) return true;
    if (deadLetters.length < limit) return false;
  }
}
