import { saveEndpoint } from '../conversations/endpoint.ts';
import { addFormerLocation, hasFormerLocation } from '../conversations/move.ts';
import { BLOCKED_BAND, parseGroupName, type RecordRef } from '../records/keys.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { getEndpointOrRemoveSegment } from './orphans.ts';

export const isInBlockedBand = ({ key }: Pick<RecordRef, 'key'>): boolean => key.sort.startsWith(BLOCKED_BAND);

/**
 * Makes maintenance forward a segment in the blocked band, if its endpoint no longer lists that location. A Query can
 * miss a segment whose transaction is only partly applied, and group scans find such a segment only in other bands.
 */
export function recoverBlockedSegment(unitOfWork: UnitOfWork, ref: RecordRef<'segment'>): void {
  const endpoint = getEndpointOrRemoveSegment(unitOfWork, ref);
  const location = { group: parseGroupName(ref.key).group, band: BLOCKED_BAND };
  if (!endpoint || hasFormerLocation(endpoint, location)) return;
  addFormerLocation(endpoint, location);
  saveEndpoint(unitOfWork, endpoint);
}
