// A Vitest setup file. Each embedded host with temporary storage gets the memory store, and starts no database.

import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UpdateTimeToLiveCommand } from '@aws-sdk/client-dynamodb';
import { vi } from 'vitest';
import { createFileBlobStore } from '../src/adapters/filesystem/blob-store.ts';
import { createMemoryStore } from './memory-store.ts';

type StorageModule = typeof import('../src/hosts/embedded/storage/open-storage.ts');

vi.mock('../src/hosts/embedded/storage/open-storage.ts', async (importOriginal) => {
  const original = await importOriginal<StorageModule>();

  async function send(command: object): Promise<void> {
    // The test kit disables TTL, which the memory store never applies.
    if (command instanceof UpdateTimeToLiveCommand) return;
    throw new Error(
      `${command.constructor.name} needs the database. Add this file to DATABASE_FILES in test/projects.ts.`,
    );
  }

  async function openStorage(...[options, cleanup]: Parameters<StorageModule['openStorage']>) {
    if (options.data !== undefined || options.dynamodb !== undefined) return original.openStorage(options, cleanup);
    const directory = cleanup.use(await mkdtempDisposable(join(tmpdir(), 'parley-')));
    return { store: createMemoryStore(), blobs: createFileBlobStore(directory.path), address: {}, client: { send } };
  }
  return { ...original, openStorage };
});
