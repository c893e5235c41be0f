import { randomFillSync } from 'node:crypto';

const ID_BYTES = 12;

/** Generates random ids: from `random` if it is given, as in the simulation, and otherwise from a secure source. */
export function createIdGenerator(random?: () => number): () => string {
  const pool = Buffer.alloc(ID_BYTES * (random ? 1 : 256));
  let usedBytes = pool.length;
  return () => {
    if (usedBytes === pool.length) {
      if (random) {
        for (let offset = 0; offset < pool.length; offset += 4)
          pool.writeUInt32BE(Math.floor(random() * 2 ** 32), offset);
      } else randomFillSync(pool);
      usedBytes = 0;
    }
    usedBytes += ID_BYTES;
    return pool.toString('base64url', usedBytes - ID_BYTES, usedBytes);
  };
}

/** Generates strictly increasing timestamps, in epoch microseconds. */
export function createOrderKeyGenerator(now: () => number): () => number {
  let previous = 0;
  return () => {
    previous = Math.max(previous + 1, Math.floor(now()) * 1000);
    return previous;
  };
}
