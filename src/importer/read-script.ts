import { readFile } from 'node:fs/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { Script } from './sql/sqlcmd.ts';

/** Decodes the file as UTF-8, or as UTF-16 if it has that byte order mark. */
export async function readScript(file: string): Promise<Script> {
  try {
    return { file, text: legacyHookDecode(await readFile(file)) };
  } catch (cause) {
    throw new Error(`Cannot read ${file}: ${(cause as Error).message}`, { cause });
  }
}
