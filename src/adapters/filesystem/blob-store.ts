import { hash, randomUUID } from 'node:crypto';
import { mkdir, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { type BlobStore, StoreError } from '../../ports/store.ts';

/** Stores each blob as a file in its own directory, so that `delete` also removes a temporary file left by a crash. */
export function createFileBlobStore(rootDirectory: string): BlobStore {
  // Hashed, since an id may hold a separator and a file system may ignore case.
  const getBlobDirectory = (id: string): string => resolve(rootDirectory, hash('sha256', id));

  const blobs: BlobStore = {
    async put(id, text) {
      const directory = getBlobDirectory(id);
      const firstCreated = await mkdir(directory, { recursive: true });
      const temporaryFile = join(directory, randomUUID());
      await writeFile(temporaryFile, text, { flush: true });
      await rename(temporaryFile, join(directory, 'blob'));
      await syncDirectories(directory, dirname(firstCreated ?? directory));
    },

    async get(id) {
      try {
        return await readFile(join(getBlobDirectory(id), 'blob'), 'utf8');
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
        throw error;
      }
    },

    delete: (id) => rm(getBlobDirectory(id), { recursive: true, force: true }),
  };
  return {
    put: (id, text) => blobs.put(id, text).catch(classifyError),
    get: (id) => blobs.get(id).catch(classifyError),
    delete: (id) => blobs.delete(id).catch(classifyError),
  };
}

/** A shortage of file descriptors and a busy file are transient. A full disk or a denied access is permanent. */
function classifyError(cause: NodeJS.ErrnoException): never {
  const isTransient = ['EMFILE', 'ENFILE', 'EAGAIN', 'EBUSY'].includes(cause.code ?? '');
  throw isTransient ? new StoreError('busy', cause.message, { cause }) : cause;
}

/**
 * Syncs `directory` and its ancestors up to `topDirectory`. A new file survives a power failure only after its parent
 * directory is synced. Windows cannot sync a directory.
 */
async function syncDirectories(directory: string, topDirectory: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(directory, 'r');
  await handle.sync().finally(() => handle.close());
  if (directory !== topDirectory) await syncDirectories(dirname(directory), topDirectory);
}
