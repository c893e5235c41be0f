import {
  applyActions,
  collectEndpointRefs,
  getActingService,
  getActionDetails,
} from '../../core/conversations/actions.ts';
import { refs } from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import { getService } from '../../core/transaction/catalog-lookup.ts';
import { Snapshot } from '../../core/transaction/unit-of-work.ts';
import type { TransactOptions } from '../../protocol/broker-api.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { Action } from '../../protocol/requests.ts';
import type { TransactionResponse } from '../../protocol/responses.ts';
import { runPostCommitTasks } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import type { TransactionFunction } from '../transaction/execute.ts';
import { loadReads } from '../transaction/reads.ts';
import { executeIdempotently, type IdempotencyOptions } from './idempotency.ts';
import { hashRequest, type RequestHashes } from './request-hash.ts';

export async function executeActions(
  runtime: BrokerRuntime,
  service: string,
  actions: Action[],
  { idempotencyKey, traceparent, writes, signal }: TransactOptions,
): Promise<TransactionResponse> {
  const otherService = actions.map(getActingService).find((actor) => actor !== undefined && actor !== service);
  if (otherService)
    throw new ParleyError(
      'forbidden',
      `An action's service (${otherService}) must match the request's service (${service}).`,
    );
  const endpointRefs = collectEndpointRefs(actions, service, writes?.length ?? 0);
  const transaction: TransactionFunction<TransactionResponse> = (unitOfWork) => {
    getService(unitOfWork.environment.catalog, service);
    unitOfWork.requireLoaded(endpointRefs);
    return { results: applyActions(unitOfWork, { service, traceparent }, actions) };
  };
  const idempotency =
    idempotencyKey === undefined
      ? undefined
      : createIdempotencyOptions(service, idempotencyKey, hashRequest(actions, writes));
  const handle = actions[0] && getActionDetails(actions[0]).conversation;
  const committed = await runtime.mutex.runExclusive(handle && `${service}/${handle}`, async () => {
    const snapshot = new Snapshot();
    // If the cached catalog has expired, it is read concurrently with the endpoints.
    await Promise.all([
      runtime.catalog.getCatalog(),
      loadReads(runtime, snapshot, { refs: endpointRefs }, runtime.config.reuseRecords),
    ]);
    return executeIdempotently(runtime, idempotency, transaction, { writes, exactlyOnce: true, snapshot, signal });
  });
  await runPostCommitTasks(runtime, committed);
  return committed.result;
}

function createIdempotencyOptions(service: string, key: string, hashes: RequestHashes): IdempotencyOptions {
  const detail =
    `${service} used the idempotency key ${quoteText(key)} for a request with other values, and that request applied. ` +
    'Repeat it unchanged to get its response. A new key would apply this request in addition.';
  return {
    ref: refs.idempotency(service, key),
    hashes,
    ttlMs: timing.idempotencyTtlMs,
    listServices: () => [service],
    createMismatchError: () => new ParleyError('idempotency_mismatch', detail),
  };
}
