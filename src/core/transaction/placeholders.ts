import { ParleyError } from '../../protocol/errors.ts';
import { decodeSortableNumber, type RecordRef } from '../records/keys.ts';
import type { BlobBacked, DeadLetter, Entry, Segment } from '../records/message-types.ts';

// Placeholders for a record's content when its blob is missing from the blob store.

/** The type of a tombstone in `envelopes`. */
const TOMBSTONE_TYPE = 'parley.Gone';

/** The `envelopes` of a segment whose entries are written to a blob. */
export function summarizeEntries(entries: Entry[]): NonNullable<Segment['envelopes']> {
  const envelopes: NonNullable<Segment['envelopes']> = [];
  for (const entry of entries) {
    const type = entry.tombstone ? TOMBSTONE_TYPE : entry.type;
    const last = envelopes.at(-1);
    if (last?.[0] === type && last[1] > 0 && last[1] + last[2] === entry.sequence) last[2]++;
    else envelopes.push([type, entry.sequence, 1]);
  }
  return envelopes;
}

/** Throws for a record that is unusable without its content, such as the catalog. */
export function createPlaceholder(record: BlobBacked<unknown>, ref: RecordRef): Entry[] | Entry {
  if (ref.kind === 'segment' || ref.kind === 'retained') return createPlaceholderEntries(record as Segment);
  if (ref.kind !== 'deadLetter') throw createMissingBlobError(record.blob ?? '');
  const sequence = decodeSortableNumber(/#m(\w+)$/.exec(ref.key.sort)?.[1] ?? '0');
  return { type: '', sequence, body: 'null', sentAt: (record as DeadLetter).createdAt, bodyMissing: true };
}

export function createMissingBlobError(id: string): ParleyError {
  return new ParleyError(
    'storage_failed',
    `The object ${id} is missing from the body store. Restore it from a backup.`,
  );
}

function createPlaceholderEntries({ first, last, envelopes, createdAt }: Segment): Entry[] {
  const createEntry = (type: string, sequence: number): Entry => {
    const entry = { type, sequence, body: 'null', sentAt: createdAt };
    if (type === TOMBSTONE_TYPE) return { ...entry, tombstone: true };
    return type === 'parley.End' ? { ...entry, body: '{}' } : { ...entry, bodyMissing: true };
  };
  if (!envelopes) return Array.from({ length: last - first + 1 }, () => createEntry('', 0));
  return envelopes.flatMap(([type, sequence, count]) =>
    Array.from({ length: count }, (_, index) => createEntry(type, sequence + index)),
  );
}
