import type { Item, Key } from '../../ports/store.ts';
import type { IdleTargetCode, Monitor } from './activation-types.ts';
import { type AnyFieldTable, createFieldMapper, type FieldMapper } from './field-mapping.ts';
import { findRecordKind } from './keys.ts';
import { STORED_NAMES } from './stored-names.ts';
import { FORMAT, type RecordKind, type Records } from './types.ts';

/**
 * Converts data from one storage format to the next. It runs on every read of older data, and the result is stored
 * only when the record is next written, so it must be pure and cannot change a key or an index entry. Its input
 * and its output have the stored field names of `stored-names.ts`.
 */
export interface Migration {
  /** `findRecordKind(key)` returns the record's kind. Inline `content` is part of `record`. */
  migrateRecord(record: object, key: Key): object;
  /** Required if the shape of any `BlobBacked.content` changes. A blob is immutable, so it can be older than its record. */
  migrateBlob?(content: object): object;
}

/** Keyed by the format that each migration reads. Raising `FORMAT` to n + 1 requires the entry n. */
const MIGRATIONS: Readonly<Record<number, Migration>> = {};

/** The blob text of format 1 is bare JSON. Later formats put `<format>:` before it. */
const BLOB_FORMAT_PREFIX = /^(\d+):/;

/**
 * Permanent until Parley is upgraded. It is neither a `StoreError`, which would be retried, nor a `ParleyError`,
 * which could be taken for a rejection of the message and end its conversation.
 */
export class UnsupportedFormatError extends Error {
  override readonly name = 'UnsupportedFormatError';

  constructor(subject: string, format: number, currentFormat: number) {
    const advice = format > currentFormat ? 'A later release wrote it: upgrade Parley.' : 'Parley did not write it.';
    super(`${subject} has storage format ${format}, and this release reads up to format ${currentFormat}. ${advice}`);
  }
}

/** Converts between text and values that have stored field names. */
export interface Codec {
  /** The `Item.data` of `record`, in the current format. */
  encodeRecord(record: object): string;
  /** The record of `item`, migrated to the current format. */
  decodeRecord(item: Pick<Item, 'key' | 'format' | 'data'>): object;
  encodeBlob(content: unknown): string;
  decodeBlob(text: string): unknown;
}

export function createCodec(currentFormat: number, migrations: Readonly<Record<number, Migration>>): Codec {
  const steps = Array.from({ length: currentFormat - 1 }, (_, index) => {
    const migration = migrations[index + 1];
    if (!migration) throw new Error(`There is no migration from storage format ${index + 1} to ${index + 2}.`);
    return migration;
  });
  const blobPrefix = currentFormat === 1 ? '' : `${currentFormat}:`;

  function getMigrations(subject: string, format: number): Migration[] {
    if (Number.isInteger(format) && format >= 1 && format <= currentFormat) return steps.slice(format - 1);
    throw new UnsupportedFormatError(subject, format, currentFormat);
  }

  return {
    encodeRecord: (record) => JSON.stringify(record),
    decodeRecord({ key, format, data }) {
      if (format === currentFormat) return JSON.parse(data);
      const pending = getMigrations(`The record ${JSON.stringify(key)}`, format);
      return pending.reduce((record, step) => step.migrateRecord(record, key), JSON.parse(data));
    },
    encodeBlob: (content) => blobPrefix + JSON.stringify(content),
    decodeBlob(text) {
      const [prefix = '', format = 1] = BLOB_FORMAT_PREFIX.exec(text) ?? [];
      const pending = getMigrations('A blob', Number(format));
      return pending.reduce(
        (content, step) => step.migrateBlob?.(content) ?? content,
        JSON.parse(text.slice(prefix.length)),
      );
    },
  };
}

const codec = createCodec(FORMAT, MIGRATIONS);

/** Format 1 first stored a backoff without `code`. Its `error` was then one of these texts. */
const IDLE_TARGET_CODES_BY_ERROR = new Map<string, IdleTargetCode>([
  ['The target handed its whole batch back, with neither error nor retryAfter.', 'batchReleased'],
  ['The target returned without receiving anything.', 'returnedWithoutReceive'],
  ['The target failed without receiving anything.', 'failedWithoutReceive'],
]);

function addImpliedCode(monitor: Monitor): Monitor {
  const { backoff } = monitor;
  const code = backoff && IDLE_TARGET_CODES_BY_ERROR.get(backoff.error);
  return backoff && code ? { ...monitor, backoff: { ...backoff, code } } : monitor;
}

function omitImpliedCode(monitor: Monitor): Monitor {
  const { backoff } = monitor;
  const isImplied = backoff && IDLE_TARGET_CODES_BY_ERROR.has(backoff.error);
  return isImplied ? { ...monitor, backoff: { ...backoff, code: undefined } } : monitor;
}

function createRecordMapper(direction: 'encode' | 'decode'): (kind: RecordKind | undefined, record: object) => object {
  const mappers = new Map<string | undefined, FieldMapper | undefined>(
    Object.entries(STORED_NAMES).map(([kind, table]) => [kind, createFieldMapper(table as AnyFieldTable, direction)]),
  );
  return (kind, record) => (mappers.get(kind)?.(record) ?? record) as object;
}

const toStoredNames = createRecordMapper('encode');
const fromStoredNames = createRecordMapper('decode');

/** The `Item.data` of the record at `key`, in the current format. */
export function encodeRecord(key: Key, record: object): string {
  const kind = findRecordKind(key);
  return codec.encodeRecord(toStoredNames(kind, kind === 'monitor' ? omitImpliedCode(record) : record));
}

/** The record in `item`, migrated to the current format. An item of no known kind keeps its stored field names. */
export function decodeRecord<K extends RecordKind>(item: Pick<Item, 'key' | 'format' | 'data'>): Records[K] {
  const kind = findRecordKind(item.key);
  const record = fromStoredNames(kind, codec.decodeRecord(item));
  return (kind === 'monitor' ? addImpliedCode(record) : record) as Records[K];
}

/** The blob text for the `content` of the record at `ownerKey`. */
export function encodeBlob(ownerKey: Key, content: unknown): string {
  const stored: { content?: unknown } = toStoredNames(findRecordKind(ownerKey), { content });
  return codec.encodeBlob(stored.content);
}

/** The `content` of the record at `ownerKey`, from the text of its blob. */
export function decodeBlob<Content>(ownerKey: Key, text: string): Content {
  const record: { content?: unknown } = fromStoredNames(findRecordKind(ownerKey), { content: codec.decodeBlob(text) });
  return record.content as Content;
}
