import pMap from 'p-map';
import { findEndpoint } from '../../core/conversations/endpoint.ts';
import { unblockEndpoint } from '../../core/groups/failure.ts';
import type { Endpoint } from '../../core/records/endpoint-types.ts';
import { formatGroupPartition } from '../../core/records/keys.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

/** Unblocks each endpoint that still satisfies `predicate`, and returns their number. */
export async function retryEndpoints(
  runtime: BrokerRuntime,
  endpoints: Endpoint[],
  predicate: (endpoint: Endpoint) => boolean,
): Promise<number> {
  const retryEndpoint = (listed: Endpoint): Promise<boolean> =>
    runtime.mutex.runExclusive(formatGroupPartition(listed), () =>
      runTransaction(runtime, (unitOfWork) => {
        const endpoint = findEndpoint(unitOfWork, listed);
        if (!endpoint || !predicate(endpoint)) return false;
        unblockEndpoint(unitOfWork, endpoint);
        return true;
      }),
    );
  return (await pMap(endpoints, retryEndpoint, { concurrency: 8 })).filter(Boolean).length;
}
