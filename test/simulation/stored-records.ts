import { decodeRecord } from '../../src/core/records/codec.ts';
import type { Endpoint } from '../../src/core/records/endpoint-types.ts';
import { decodeSortableNumber } from '../../src/core/records/keys.ts';
import type { Item } from '../../src/ports/store.ts';
import type { SimulatedDeployment } from './deployment/deployment.ts';
import { assertInvariant } from './model/violation.ts';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

export const isEndpoint = ({ key }: Item): boolean => key.partition.startsWith('E#') && key.sort === '#';
export const isDeadLetter = ({ key }: Item): boolean => key.sort.startsWith('A#');

/** The sweep's cursors and the monitors and slots of queues. Their number does not grow with traffic. */
const isFixedRecord = ({ key }: Item): boolean => key.table === 'catalog' || /^[MS]#/.test(key.partition);

const decodeEndpoint = (item: Item): Endpoint => decodeRecord<'endpoint'>(item);

export function listStoredEndpoints({ store }: SimulatedDeployment): Endpoint[] {
  return store.tables.listAll().filter(isEndpoint).map(decodeEndpoint);
}

/** Whether the broker has work to do on the item. The periodic review of a closed, pinned endpoint does not count. */
export function hasPendingWork(item: Item): boolean {
  if (item.ready) return true;
  if (!item.due) return false;
  if (!isEndpoint(item)) return true;
  const { pinned, purgeAt } = decodeEndpoint(item);
  return !(pinned && decodeSortableNumber(item.due.sort) === purgeAt);
}

/** Advances the clock by 31 days, with TTL and sweeps, which review pinned endpoints and delete expired bodies. */
export async function expireRecords(deployments: SimulatedDeployment[]): Promise<void> {
  const { scheduler } = deployments[0].faults;
  // The second sweep deletes the blobs of the records that the first one deleted.
  for (const delayMs of [31 * DAY_MS, HOUR_MS]) {
    await scheduler.sleep(delayMs);
    for (const deployment of deployments) deployment.store.tables.deleteExpired();
    await Promise.all(deployments.map((deployment) => deployment.runSweep()));
  }
}

/**
 * Every item except dead letters, and the endpoints that have one stored under them or under their opposite endpoint.
 */
export function findUnexpectedItems(deployment: SimulatedDeployment): Item[] {
  const items = deployment.store.tables.listAll();
  const deadLetters = items.filter(isDeadLetter).map((item) => decodeRecord<'deadLetter'>(item));
  const ownerIds = new Set(deadLetters.filter(({ cleared }) => !cleared).map(({ id }) => id));
  const isPinnedByBody = (item: Item): boolean => {
    const { id, opposite, purgeAt } = decodeEndpoint(item);
    return purgeAt !== undefined && (ownerIds.has(id) || ownerIds.has(opposite.id));
  };
  return items.filter((item) => !isDeadLetter(item) && !(isEndpoint(item) && isPinnedByBody(item)));
}

/** Call after `expireRecords`. `deadLetterCount` is the number of dead letters that the admin API listed. */
export function checkNoLeftoverRecords(deployment: SimulatedDeployment, deadLetterCount: number): void {
  const items = deployment.store.tables.listAll();
  const unexpected = findUnexpectedItems(deployment).filter((item) => !isFixedRecord(item));
  const descriptions = unexpected.map(({ key, data }) => `${key.partition} ${key.sort} ${data.slice(0, 900)}`);
  assertInvariant(unexpected.length === 0, 'cleanup', `${descriptions}`);
  const deadLetters = items.filter(isDeadLetter);
  assertInvariant(
    deadLetters.length === deadLetterCount,
    'cleanup',
    `${deadLetters.length} dead letters are stored, and ${deadLetterCount} listed`,
  );
  const endpoints = listStoredEndpoints(deployment);
  for (const item of deadLetters) {
    const { key } = item;
    const { id } = decodeRecord<'deadLetter'>(item);
    const hasBothEndpoints =
      endpoints.some((endpoint) => endpoint.id === id) && endpoints.some(({ opposite }) => opposite.id === id);
    assertInvariant(
      hasBothEndpoints,
      'durability',
      `${key.partition} ${key.sort} outlived an endpoint of its conversation`,
    );
  }
  for (const id of deployment.blobs.texts.keys()) {
    const hasOwner = items.some(({ data }) => data.includes(id));
    assertInvariant(hasOwner, 'cleanup', `blob ${id} belongs to no record`);
  }
}
