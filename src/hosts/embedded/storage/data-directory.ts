import { mkdir, readFile, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';

const SQLITE_BUSY = 5;

export interface DataDirectory {
  path: string;
  release(): Promise<void>;
}

/** Creates `directory` if it is missing, and locks it against other hosts. */
export async function lockDataDirectory(directory: string): Promise<DataDirectory> {
  const path = await createDirectory(directory);
  const pidFile = join(path, 'host.pid');
  const release = await acquireLock(path).catch(async (error) => {
    if (error.errcode !== SQLITE_BUSY) throw createDirectoryError(directory, error);
    const pid = Number(await readFile(pidFile, 'utf8').catch(() => ''));
    const holder = pid ? ` (process ${pid})` : '';
    throw new Error(`Another Parley host${holder} is using ${path}. Stop it, or choose another data directory.`);
  });
  // Only for the message above: a process id proves nothing, since ids are reused.
  await writeFile(pidFile, `${process.pid}\n`).catch(async (error) => {
    await release();
    throw createDirectoryError(directory, error);
  });
  return { path, release };
}

async function createDirectory(directory: string): Promise<string> {
  try {
    // Messages are as private as the user's other files.
    await mkdir(directory, { recursive: true, mode: 0o700 });
    return await realpath(directory);
  } catch (error) {
    throw createDirectoryError(directory, error as NodeJS.ErrnoException);
  }
}

function createDirectoryError(directory: string, cause: NodeJS.ErrnoException): Error {
  const reason = cause.code === 'EEXIST' ? 'it is a file' : cause.message;
  return new Error(`${directory} cannot be the data directory: ${reason}.`, { cause });
}

/**
 * Holds an exclusive transaction on an empty SQLite database. That is a lock on the file, so it also excludes other
 * containers that mount the directory, and the kernel releases it however the process ends.
 */
async function acquireLock(path: string): Promise<() => Promise<void>> {
  const database = new DatabaseSync(join(path, 'host.lock'));
  try {
    database.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    database.close();
    throw error;
  }
  return async () => database.close();
}
