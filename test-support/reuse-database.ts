// A Vitest setup file. Starting a database takes longer than most cases, so an embedded host with temporary storage
// gets the emptied database of an earlier host in the same file.
import { rm } from 'node:fs/promises';
import { DeleteTableCommand, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, vi } from 'vitest';
import { scanTable } from '../src/adapters/dynamodb/scan.ts';
import type { Storage } from '../src/hosts/embedded/storage/open-storage.ts';
import type { TableName } from '../src/ports/store.ts';

type StorageModule = typeof import('../src/hosts/embedded/storage/open-storage.ts');

const pool = vi.hoisted(() => ({ idle: [] as Storage[], cleanup: new AsyncDisposableStack() }));

afterAll(() => pool.cleanup.disposeAsync());

async function deleteAllData({ address, client, store }: Storage): Promise<void> {
  const { TableNames = [] } = await client.send(new ListTablesCommand());
  const userTables = new Set(TableNames).difference(new Set(Object.values(address.tables)));
  for (const name of userTables) await client.send(new DeleteTableCommand({ TableName: name }));
  for (const table of Object.keys(address.tables) as TableName[]) {
    await store.remove(await Array.fromAsync(scanTable(client, address.tables, table), ({ key }) => key));
  }
  await rm(address.blobs, { recursive: true, force: true });
}

vi.mock('../src/hosts/embedded/storage/open-storage.ts', async (importOriginal) => {
  const original = await importOriginal<StorageModule>();

  async function openStorage(...[options, cleanup]: Parameters<StorageModule['openStorage']>): Promise<Storage> {
    if (options.data !== undefined || options.dynamodb !== undefined) return original.openStorage(options, cleanup);
    const storage = pool.idle.pop() ?? (await original.openStorage(options, pool.cleanup));
    cleanup.defer(async () => {
      await deleteAllData(storage);
      pool.idle.push(storage);
    });
    return storage;
  }
  return { ...original, openStorage };
});
