import { type BlobStore, type RecordStore, StoreError } from '../../ports/store.ts';
import { createItem, listPartition } from './partitions.ts';

/** In base64 this is 256 KiB, and an item holds 400 KB. */
const CHUNK_BYTES = 192 * 1024;

const getPartition = (id: string): string => `blob#${id}`;

/**
 * Blobs as chunks in the engine, so that every host on that engine reads them. Each chunk's version is the chunk count.
 * `files` holds the blobs that were stored in the data directory, which are still read and deleted.
 */
export function createChunkedBlobStore(store: RecordStore, files: BlobStore): BlobStore {
  return {
    async put(id, text) {
      const bytes = Buffer.from(text);
      const chunkCount = Math.max(1, Math.ceil(bytes.length / CHUNK_BYTES));
      for (let index = 0; index < chunkCount; index++) {
        const data = bytes.toString('base64', index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES);
        const item = createItem(getPartition(id), String(index).padStart(6, '0'), String(chunkCount), data);
        await store.write({ kind: 'put', key: item.key, expectedVersion: null, item }).catch((error: unknown) => {
          // A blob never changes, so an existing chunk is from an earlier attempt.
          if (!(error instanceof StoreError && error.kind === 'conflict')) throw error;
        });
      }
    },

    async get(id) {
      const chunks = await listPartition(store, getPartition(id));
      if (chunks.length !== Number(chunks[0]?.version)) return files.get(id);
      return Buffer.concat(chunks.map(({ data }) => Buffer.from(data, 'base64'))).toString();
    },

    async delete(id) {
      await store.remove((await listPartition(store, getPartition(id))).map(({ key }) => key));
      await files.delete(id);
    },
  };
}
