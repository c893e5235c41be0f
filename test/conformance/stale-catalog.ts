// On AWS a call can reach any process, and that process may have cached the definitions up to 5 s before. Here every
// call reaches such a process, so a case that depends on a newer definition fails every time, instead of rarely.
import { deliveryHooks } from '../../src/broker/hooks/hooks.ts';
import { createBrokerApi } from '../../src/broker/operations/api.ts';
import { CATALOG_CACHE_TTL_MS } from '../../src/broker/runtime/catalog-cache.ts';
import { createOrderKeyGenerator } from '../../src/broker/runtime/ids.ts';
import { createRuntime } from '../../src/broker/runtime/runtime.ts';
import { refs } from '../../src/core/records/keys.ts';
import type { BrokerOptions } from '../../src/ports/ports.ts';
import type { Item, RecordStore } from '../../src/ports/store.ts';
import type { BrokerAccess } from '../../test-support/driver/deployment.ts';
import { overrideStore } from '../../test-support/wrap-ports.ts';

/** Returns `definitions` from the first read of that record, which fills the catalog cache. */
function withStaleFirstRead(store: RecordStore, definitions: Item | undefined): RecordStore {
  let staleItem = definitions;
  return overrideStore(store, {
    async get(keys) {
      const items = await store.get(keys);
      const index = keys.indexOf(refs.definitions.key);
      if (index < 0 || !staleItem) return items;
      const staleItems = items.with(index, staleItem);
      staleItem = undefined;
      return staleItems;
    },
  });
}

/** Runs each `api` call in a new process, which has the oldest definitions that include the call's service or queue. */
export function withStaleCatalog(access: BrokerAccess, ports: BrokerOptions): BrokerAccess {
  const replacedDefinitions: { item: Item; expiresAt: number }[] = [];
  // Real time counts too, since a case can wait for a message without advancing the fake clock.
  const getTime = (): number => ports.now() + performance.now();
  // Shared, since a fake clock does not order the writes of different processes.
  const nextOrderKey = createOrderKeyGenerator(ports.now);

  const applyCatalog: BrokerAccess['admin']['applyCatalog'] = async (...args) => {
    const [item] = await ports.store.get([refs.definitions.key]);
    if (item) replacedDefinitions.push({ item, expiresAt: getTime() + CATALOG_CACHE_TTL_MS });
    return access.admin.applyCatalog(...args);
  };
  function createStaleApi(name: string): BrokerAccess['api'] {
    const oldest = replacedDefinitions.find(
      ({ item, expiresAt }) => expiresAt > getTime() && item.data.includes(`"${name}"`),
    );
    const store = withStaleFirstRead(ports.store, oldest?.item);
    return createBrokerApi({ ...createRuntime({ ...ports, store }, deliveryHooks), nextOrderKey });
  }
  const api = new Proxy(access.api, {
    get:
      (_, method) =>
      (name: string, ...args: unknown[]) =>
        createStaleApi(name)[method](name, ...args),
  });
  return { ...access, api, admin: { ...access.admin, applyCatalog } };
}
