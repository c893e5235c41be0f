import { createChunkedBlobStore } from '../../../adapters/chunked-blobs/blob-store.ts';
import { createFileBlobStore } from '../../../adapters/filesystem/blob-store.ts';
import type { BlobStore, RecordStore, TableName } from '../../../ports/store.ts';

/** The locations that another process needs for direct access to the host's storage. */
export interface StorageAddress {
  dynamodb: string;
  tables: Record<TableName, string>;
  blobs: string;
  /** The host did not start the engine, so other hosts may use it too. */
  shared: boolean;
}

export function openBlobStore({ blobs, shared }: StorageAddress, store: RecordStore): BlobStore {
  return shared ? createChunkedBlobStore(store, createFileBlobStore(blobs)) : createFileBlobStore(blobs);
}
