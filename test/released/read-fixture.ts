import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, inflateRawSync } from 'node:zlib';
import type { RecordKind } from '../../src/core/records/types.ts';
import type { Key, TableName } from '../../src/ports/store.ts';
import type { IdempotentRequests, Manifest, StoredRow, TableSchema } from './fixture-types.ts';

export const FIXTURE_DIRECTORY = join(import.meta.dirname, 'format-1');

export const readFixtureFile = (name: string): Buffer => readFileSync(join(FIXTURE_DIRECTORY, name));
export const readFixtureJson = <Value>(name: string): Value => JSON.parse(readFixtureFile(name).toString());

export const manifest = readFixtureJson<Manifest>('manifest.json');
export const idempotentRequests = readFixtureJson<IdempotentRequests>('receipts.json');
export const tableSchemas = readFixtureJson<TableSchema[]>('tables.json');
export const rows: StoredRow[] = readFixtureFile('rows.jsonl')
  .toString()
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line));

/** Blob text by blob id. */
export function readBlobs(): Map<string, string> {
  return new Map(Object.entries(JSON.parse(gunzipSync(readFixtureFile('blobs.json.gz')).toString())));
}

/** Format 1's key layout, matched against `<partition key>\n<sort key>`. It is independent of `src` on purpose. */
const KEY_PATTERNS = {
  endpoint: /^E#.*\n#$/,
  aside: /^E#.*\nA#/,
  retained: /^E#.*\nK#/,
  receipt: /^[RC]#/,
  orphans: /^O#/,
  head: /^G#.*\n#$/,
  state: /^G#.*\n!$/,
  page: /^G#.*\n[\dz]#/,
  monitor: /^M#.*\n#$/,
  slot: /^M#.*\n\w+$/,
  link: /^L#/,
  identity: /^S#identity\n/,
  cursors: /^S#sweep\n/,
  definitions: /^definitions\n/,
  controls: /^controls\n/,
};

/** The current names of the record kinds that were renamed after the release. */
const RENAMED_KINDS: Record<string, RecordKind> = {
  aside: 'deadLetter',
  receipt: 'idempotency',
  orphans: 'blobCleanup',
  head: 'group',
  state: 'groupState',
  page: 'segment',
  link: 'peer',
  cursors: 'sweepCursors',
};

export interface StoredRecord extends StoredRow {
  key: Key;
  format: number;
  /** The release's name for the kind, as in `manifest.recordKinds`. */
  kind: string;
  currentKind: RecordKind;
  /** The record's JSON text, decompressed. */
  data: string;
}

/** The rows of the broker's own tables. */
export function listStoredRecords(): StoredRecord[] {
  return rows
    .filter(({ table }) => table.startsWith('parley-'))
    .map(({ table, item }) => {
      const key = {
        table: table.replace('parley-', '') as TableName,
        partition: `${item.pk?.S}`,
        sort: `${item.sk?.S}`,
      };
      const keyText = `${key.partition}\n${key.sort}`;
      const [kind] = Object.entries(KEY_PATTERNS).find(([, pattern]) => pattern.test(keyText)) ?? [];
      if (!kind) throw new Error(`The key ${JSON.stringify(key)} matches no record kind.`);
      return {
        table,
        item,
        key,
        format: Number(item.f?.N),
        kind,
        currentKind: RENAMED_KINDS[kind] ?? (kind as RecordKind),
        data: item.d?.S ?? inflateRawSync(Buffer.from(item.z?.B ?? '', 'base64')).toString(),
      };
    });
}
