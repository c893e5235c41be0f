import { getOppositeEndpoint } from '../../core/conversations/endpoint.ts';
import { assertSent } from '../../core/conversations/views.ts';
import type { Endpoint } from '../../core/records/endpoint-types.ts';
import { refs } from '../../core/records/keys.ts';
import type { ProxyEndpoint } from '../../core/routing/names.ts';
import { getOutboundDirection } from '../../core/routing/proxy.ts';
import { getLocalStatus } from '../../core/routing/status.ts';
import { getErrorMessage, ParleyError } from '../../protocol/errors.ts';
import { type MessageStatus, messageStatusSchema } from '../../protocol/responses.ts';
import { toPeerName } from '../../protocol/transmission-queue.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { getPeer, getPeerClient, parsePeerResponse } from './peer-calls.ts';

/**
 * Queries the peer if it is reachable and may have a newer status. Otherwise returns the status that it last reported.
 */
export async function getRoutedStatus(
  runtime: BrokerRuntime,
  sender: Endpoint,
  sequence: number,
): Promise<MessageStatus> {
  assertSent(sender, sequence);
  const {
    proxy,
    status: localStatus,
    shouldQueryPeer,
    failure,
  } = await runTransaction(
    runtime,
    (unitOfWork) => {
      const opposite = getOppositeEndpoint(unitOfWork, sender) as ProxyEndpoint;
      const status = getLocalStatus(unitOfWork, opposite, sequence);
      return {
        ...status,
        proxy: opposite,
        failure: status.shouldQueryPeer ? unitOfWork.getUnchecked(refs.monitor(opposite.queue))?.backoff : undefined,
      };
    },
    { bypassCache: true },
  );
  const peer = await getPeer(runtime, toPeerName(proxy.queue));
  let error = failure?.error;
  if (shouldQueryPeer && peer.url !== undefined && !failure) {
    try {
      const { api, localName } = getPeerClient(runtime, peer);
      return parsePeerResponse(
        messageStatusSchema,
        await api.status(localName, { ...getOutboundDirection(proxy), sequence }),
      );
    } catch (cause) {
      error = getErrorMessage(cause);
    }
  }
  if (localStatus) return error === undefined ? localStatus : { error, ...localStatus };
  throw new ParleyError(
    'unavailable',
    `Only ${peer.name} still has the status of message ${sequence}, and it cannot be queried now.`,
  );
}
