import type { TransferBatch } from '../../protocol/peer-api.ts';

/** The bounds of a call's byte budget. It starts at `min`, which any link can transfer within the timeout. */
export const CALL_BYTES = { min: 64 * 1024, max: 3 * 1024 * 1024 } as const;

/** Short enough that several concurrent calls on one link still finish within the timeout. */
const TARGET_CALL_MS = 5000;
const ENTRY_OVERHEAD_BYTES = 200;
const BATCH_OVERHEAD_BYTES = 4000;

/** The byte budget of the next call, after one that transferred `batches` in `durationMs`. */
export function computeNextByteBudget(budgetBytes: number, batches: TransferBatch[], durationMs: number): number {
  const sentBytes = batches.reduce((sum, batch) => sum + estimateBatchBytes(batch), 0);
  const achievableBytes = Math.floor((sentBytes * TARGET_CALL_MS) / Math.max(durationMs, 1));
  // A fast call may have been too small to measure the throughput, so it never lowers the budget.
  const nextBytes = durationMs <= TARGET_CALL_MS ? Math.max(budgetBytes, achievableBytes) : achievableBytes;
  return Math.min(Math.max(nextBytes, CALL_BYTES.min), CALL_BYTES.max);
}

/** An upper bound on the JSON size. Escaping can turn one character of a type or description into six bytes. */
export const estimateBatchBytes = ({ entries, lost }: TransferBatch): number =>
  entries.reduce(
    (sum, entry) => sum + estimateEntryBytes(entry),
    BATCH_OVERHEAD_BYTES + 6 * (lost?.description.length ?? 0),
  );

const estimateEntryBytes = ({ body, type }: TransferBatch['entries'][number]): number =>
  Buffer.byteLength(body) + 6 * type.length + ENTRY_OVERHEAD_BYTES;

/** The longest prefix of `batch` that fits in `budgetBytes`, with at least one entry. */
export function trimTransferBatch(batch: TransferBatch, budgetBytes: number): TransferBatch {
  let bytes = estimateBatchBytes({ ...batch, entries: [] });
  const overflowIndex = batch.entries.findIndex((entry) => {
    bytes += estimateEntryBytes(entry);
    return bytes > budgetBytes;
  });
  return overflowIndex < 0 ? batch : { ...batch, entries: batch.entries.slice(0, Math.max(overflowIndex, 1)) };
}
