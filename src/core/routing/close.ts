import { appendToOpposite } from '../conversations/append.ts';
import { getOppositeEndpoint } from '../conversations/endpoint.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import type { Entry } from '../records/message-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { CONTROL_TYPES, isRouted } from './names.ts';

export function createControlMessage(unitOfWork: UnitOfWork, type: string, body: object = {}): Entry {
  return { type, sequence: 0, body: JSON.stringify(body), sentAt: unitOfWork.now };
}

/** Reports `lastReadSequence` to a peer that cannot call this broker, so that it can serve status queries. */
export function reportReadProgress(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  if (
    endpoint.lastReportedSequence === undefined ||
    endpoint.lastReportedSequence >= endpoint.lastReadSequence ||
    endpoint.closeAppended
  )
    return;
  endpoint.lastReportedSequence = endpoint.lastReadSequence;
  appendToOpposite(
    unitOfWork,
    endpoint,
    createControlMessage(unitOfWork, CONTROL_TYPES.read, { read: endpoint.lastReadSequence }),
  );
}

/** Appends the last entry of this direction, once both endpoints have ended and every message has been processed. */
export function appendCloseMessage(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const { ended } = endpoint;
  if (!ended || ended.pendingEndMessage || endpoint.closeAppended || !isRouted(endpoint)) return;
  const proxy = getOppositeEndpoint(unitOfWork, endpoint);
  if (!proxy.remote?.ended || ended.processedThrough < proxy.lastAppendedPosition) return;
  endpoint.closeAppended = true;
  appendToOpposite(unitOfWork, endpoint, createControlMessage(unitOfWork, CONTROL_TYPES.close));
}

/** Whether nothing more will be appended in either direction. `endpoint` is a proxy or its local endpoint. */
export function isClosedInBothDirections(unitOfWork: UnitOfWork, endpoint: Endpoint): boolean {
  if (!(endpoint.remote ? endpoint.opposite.ended : endpoint.ended && endpoint.closeAppended)) return false;
  const opposite = getOppositeEndpoint(unitOfWork, endpoint);
  const [localEndpoint, { remote }] = endpoint.remote ? [opposite, endpoint] : [endpoint, opposite];
  return localEndpoint.closeAppended === true && (remote?.closed === true || remote?.aborted !== undefined);
}
