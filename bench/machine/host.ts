import { readFile } from 'node:fs/promises';
import { paginateScan } from '@aws-sdk/client-dynamodb';
import { attributes } from '../../src/adapters/dynamodb/tables.ts';
import { GROUP_RECORD_SORT_KEY } from '../../src/core/records/keys.ts';
import { limitHeapGrowth } from '../../src/hosts/embedded/heap.ts';
import { type Host, startHost } from '../../src/hosts/embedded/host.ts';
import { tableNames } from '../../src/hosts/embedded/storage/open-storage.ts';
import type { RecordStore } from '../../src/ports/store.ts';
import { createHandler } from '../workloads/services.ts';
import type { ServiceName } from '../workloads/workloads.ts';

export let host: Host;
let callCount = 0;

/** Only calls are counted here: the full meter would slow a timed run. */
function withCallCounting(store: RecordStore): RecordStore {
  const countMethod = (method: keyof RecordStore) => {
    return (...args: unknown[]): unknown => {
      callCount++;
      return Reflect.apply(store[method], store, args);
    };
  };
  return new Proxy(store, { get: (_, method: keyof RecordStore) => store[method] && countMethod(method) });
}

/** Starts a file-backed embedded host, and returns its URL. `hasOwnProcess` limits the heap, as `parley local` does. */
export async function startEmbeddedHost(
  dataDirectory: string,
  { name, hasOwnProcess = true }: { name?: string; hasOwnProcess?: boolean },
): Promise<string> {
  host = await startHost({
    data: dataDirectory,
    name,
    wrapPorts: (ports) => ({ ...ports, store: withCallCounting(ports.store) }),
  });
  if (hasOwnProcess) limitHeapGrowth();
  return host.url;
}

export function activateService(service: ServiceName, options: { max: number; maxReaders: number }): Promise<void> {
  return host.activate({ handler: createHandler(service), ...options });
}

/** The peak resident size so far. That of the database process is known only on Linux. */
export async function getPeakMegabytes(): Promise<{ host: number; database: number }> {
  const status = await readFile(`/proc/${host.engine?.pid}/status`, 'utf8').catch(() => '');
  const toMegabytes = (kibibytes: number): number => (kibibytes * 1024) / 1e6;
  return {
    host: toMegabytes(process.resourceUsage().maxRSS),
    database: toMegabytes(Number(/VmHWM:\s*(\d+)/.exec(status)?.[1])),
  };
}

/**
 * Counts the records that nothing will delete, except the idle group records that hold the state of `Shop`'s named
 * groups.
 */
export async function countOpenRecords(): Promise<number> {
  const filters = {
    conversations: {
      FilterExpression: 'attribute_not_exists(#ttl)',
      ExpressionAttributeNames: { '#ttl': attributes.ttl },
    },
    queues: {
      FilterExpression:
        'begins_with(pk, :any) and not (begins_with(pk, :named) and sk = :groupRecord and attribute_not_exists(rp))',
      ExpressionAttributeValues: {
        ':any': { S: 'G#' },
        ':named': { S: 'G#Shop#group-' },
        ':groupRecord': { S: GROUP_RECORD_SORT_KEY },
      },
    },
  };
  let count = 0;
  for (const table of ['conversations', 'queues'] as const) {
    const scan = { TableName: tableNames[table], Select: 'COUNT' as const, ...filters[table] };
    for await (const page of paginateScan({ client: host.dynamodb }, scan)) count += page.Count ?? 0;
  }
  return count;
}

export const getCallCount = (): number => callCount;
export const stopEmbeddedHost = (): Promise<void> => host.close();
