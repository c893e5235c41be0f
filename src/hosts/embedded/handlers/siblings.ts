import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { createItem, listPartition } from '../../../adapters/chunked-blobs/partitions.ts';
import type { Item, RecordStore } from '../../../ports/store.ts';
import { callHost } from '../host-client.ts';

const PARTITION = 'hosts';
const PROBE_TIMEOUT_MS = 2000;
const RENEW_INTERVAL_MS = 60_000;
const REGISTRATION_TTL_MS = 3 * RENEW_INTERVAL_MS;

/** The response to `GET /local/host`. */
export interface HostDescription {
  id: string;
  targets: string[];
}

/** Another running host on the same engine. `targets` is empty if this host cannot reach it. */
export interface Sibling {
  url: URL;
  targets: string[];
}

export interface Siblings {
  /** This host's id. */
  id: string;
  list(): Promise<Sibling[]>;
}

interface Registration {
  url: string;
  hostname: string;
  expiresAt: number;
}

/** For a host on an engine of its own. */
export const noSiblings: Siblings = { id: '', list: async () => [] };

/** Registers the host at `url` in a shared engine until `cleanup` runs. */
export async function registerHost(store: RecordStore, url: string, cleanup: AsyncDisposableStack): Promise<Siblings> {
  const id = randomUUID();
  const { key } = createItem(PARTITION, id, id, '');

  async function renewRegistration(): Promise<void> {
    const registration: Registration = { url, hostname: hostname(), expiresAt: Date.now() + REGISTRATION_TTL_MS };
    const item = createItem(PARTITION, id, id, JSON.stringify(registration));
    const [current] = await store.get([key]);
    await store.write({ kind: 'put', key, expectedVersion: current?.version ?? null, item });
  }

  /** Undefined if the host that wrote `item` has stopped. */
  async function probeHost(item: Item): Promise<Sibling | undefined> {
    const registration: Registration = JSON.parse(item.data);
    const base = new URL(`http://127.0.0.1:${new URL(registration.url).port}`);
    const unreachable = registration.expiresAt > Date.now() ? { url: base, targets: [] } : undefined;
    // Another container or machine has its own loopback interface.
    if (registration.hostname !== hostname()) return unreachable;
    if (registration.url === url) return undefined;
    try {
      const description = await callHost<HostDescription>(base, 'host', { timeoutMs: PROBE_TIMEOUT_MS });
      return description.id === item.version ? { url: base, targets: description.targets } : undefined;
    } catch (error) {
      // A host accepts connections while it starts, and responds once it is ready.
      const { code } = ((error as Error).cause ?? {}) as NodeJS.ErrnoException;
      return code === 'UND_ERR_HEADERS_TIMEOUT' ? unreachable : undefined;
    }
  }

  async function list(): Promise<Sibling[]> {
    const otherRegistrations = (await listPartition(store, PARTITION)).filter(({ version }) => version !== id);
    const siblings = await Promise.all(otherRegistrations.map(probeHost));
    await store.remove(otherRegistrations.filter((_, index) => !siblings[index]).map((item) => item.key));
    return siblings.filter((sibling) => sibling !== undefined);
  }

  await renewRegistration();
  // A failed renewal is repeated at the next interval, and `list` removes a registration that was left behind.
  const renewTimer = setInterval(() => renewRegistration().catch(() => {}), RENEW_INTERVAL_MS);
  cleanup.defer(() => store.remove([key]).catch(() => {}));
  cleanup.defer(() => clearInterval(renewTimer));
  return { id, list };
}
