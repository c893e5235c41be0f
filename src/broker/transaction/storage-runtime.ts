import type { Ports } from '../../ports/ports.ts';
import type { GenerationalCache, RecordCache } from './cache.ts';

/** The part of a broker's runtime that reading and writing records needs. */
export interface StorageRuntime {
  ports: Pick<Required<Ports>, 'store' | 'blobs' | 'now' | 'sleep' | 'random'>;
  config: { reuseRecords: boolean; serialStore: boolean };
  caches: { records: RecordCache; blobs: GenerationalCache<string> };
  newId(): string;
}
