import type { Change, RecordStore, StoreError } from '../../../ports/store.ts';
import type { ActivationMarker } from '../../../ports/stream.ts';

/** Emulates the Queues table's stream and its filter: calls `emit` for every written item that has `activationMarker`. */
export function withChangeRecords(
  store: RecordStore,
  emit: (records: ActivationMarker[]) => void | Promise<void>,
): RecordStore {
  async function emitAfterWrite(changes: Change[], write: Promise<void>): Promise<void> {
    const records = changes.flatMap((change) =>
      change.kind === 'put' && change.item.activationMarker !== undefined
        ? { queue: change.item.activationMarker, key: change.key }
        : [],
    );
    if (records.length === 0) return write;
    try {
      await write;
    } catch (error) {
      // The write may have applied, and a redundant change record is harmless.
      if ((error as StoreError).kind === 'unknown') await emit(records);
      throw error;
    }
    await emit(records);
  }
  return Object.assign(Object.create(store), {
    write: (change) => emitAfterWrite([change], store.write(change)),
    transact: (changes, token, writes) => emitAfterWrite(changes, store.transact(changes, token, writes)),
  } satisfies Partial<RecordStore>);
}
