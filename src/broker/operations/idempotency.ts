import type { Catalog } from '../../catalog/catalog.ts';
import { type RecordRef, refs } from '../../core/records/keys.ts';
import type { IdempotencyRecord } from '../../core/records/types.ts';
import { Snapshot, type UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import { isProblem, isServerFailure, isStateConflict, type ParleyError } from '../../protocol/errors.ts';
import type { TransactionResponse } from '../../protocol/responses.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import {
  executeTransaction,
  type TransactionFunction,
  type TransactionOptions,
  type TransactionResult,
} from '../transaction/execute.ts';
import type { RequestHashes } from './request-hash.ts';

export interface IdempotencyOptions {
  ref: RecordRef<'idempotency'>;
  hashes: RequestHashes;
  ttlMs: number;
  /** The services that the request may act as. */
  listServices(catalog: Catalog): string[];
  /** The error for a different request with the same key. */
  createMismatchError(): ParleyError;
}

function getStoredResponse(
  { hashes, createMismatchError }: IdempotencyOptions,
  record: IdempotencyRecord,
): TransactionResponse {
  if (record.hash !== hashes.canonical && record.hash !== hashes.getExact()) throw createMismatchError();
  return record.response;
}

/**
 * An idempotency record can be visible before the endpoints that its transaction created. A condition check on one that
 * is absent conflicts with that transaction until it has applied.
 */
function checkBegunEndpoints(unitOfWork: UnitOfWork, services: string[], { results }: TransactionResponse): void {
  const candidateLists = results.flatMap(({ conversation: handle }) =>
    handle === undefined ? [] : [services.map((service) => refs.endpoint({ service, handle }))],
  );
  unitOfWork.requireLoaded(candidateLists.flat());
  const absentRefs = candidateLists.find((candidates) => !candidates.some((ref) => unitOfWork.get(ref)));
  for (const ref of absentRefs ?? []) unitOfWork.addConditionCheck(ref);
}

/** Executes `transaction` at most once for each idempotency record. A duplicate request gets the stored response. */
export async function executeIdempotently(
  runtime: BrokerRuntime,
  idempotency: IdempotencyOptions | undefined,
  transaction: TransactionFunction<TransactionResponse>,
  options: TransactionOptions,
): Promise<TransactionResult<TransactionResponse>> {
  if (!idempotency) return executeTransaction(runtime, transaction, options);
  const { ref, hashes, ttlMs } = idempotency;
  // Duplicates are rare, so the record is assumed to be absent, and the write's condition verifies that.
  const snapshot = options.snapshot ?? new Snapshot();
  snapshot.items.set(ref.id, null);
  snapshot.cachedIds.add(ref.id);
  const applyRequest: TransactionFunction<TransactionResponse> = (unitOfWork) => {
    // It must throw for any existing record: returning would commit `options.writes` a second time.
    if (unitOfWork.get(ref)) throw idempotency.createMismatchError();
    const response = transaction(unitOfWork);
    unitOfWork.put(ref, { hash: hashes.canonical, response, purgeAt: unitOfWork.now + ttlMs });
    return response;
  };
  try {
    return await executeTransaction(runtime, applyRequest, { ...options, snapshot });
  } catch (error) {
    if (!isProblem(error) || isServerFailure(error) || error.retried) throw error;
    // The record is read after any rejection, since a concurrent duplicate that has just applied may be its cause.
    const findStoredResponse: TransactionFunction<TransactionResponse | undefined> = (unitOfWork) => {
      const record = unitOfWork.get(ref);
      if (!record) return void unitOfWork.addConditionCheck(ref);
      const response = getStoredResponse(idempotency, record);
      checkBegunEndpoints(unitOfWork, idempotency.listServices(unitOfWork.environment.catalog), response);
      return response;
    };
    // A duplicate's other changes can be visible before its idempotency record is. Only a write detects that.
    const replayed = await executeTransaction(runtime, findStoredResponse, {
      exactlyOnce: true,
      alwaysWrite: isStateConflict(error),
    });
    if (!replayed.result) throw error;
    return { ...replayed, result: replayed.result };
  }
}
