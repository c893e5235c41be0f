import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { type Change, type RecordStore, StoreError } from '../src/ports/store.ts';
import { Tables } from './simulated-aws/tables.ts';
import { validateChanges, validateKeys, validateRange, validateTransaction } from './simulated-aws/validation.ts';

/** A store with no latency, faults or user writes. Each call yields first, so that concurrent calls interleave. */
export function createMemoryStore(): RecordStore {
  const tables = new Tables({ shouldInject: () => false } as never);
  const appliedTokens = new Set<string>();
  const toPage = <T>(items: T[], limit: number) => ({ items, hasMore: items.length === limit });

  function applyChanges(changes: Change[]): void {
    if (changes.some(({ key, expectedVersion }) => (tables.get(key)?.version ?? null) !== expectedVersion)) {
      throw new StoreError('conflict', 'A condition failed.');
    }
    for (const change of changes) {
      if (change.kind !== 'check') tables.set(change.key, change.kind === 'put' ? change.item : undefined);
    }
  }

  return {
    async get(keys) {
      validateKeys(keys);
      await yieldToEventLoop();
      return keys.map((key) => tables.get(key));
    },
    async query(table, partition, range) {
      validateRange(range);
      await yieldToEventLoop();
      return toPage(tables.listRange(table, partition, range), range.limit);
    },
    async queryIndex(table, index, partition, range) {
      validateRange(range);
      await yieldToEventLoop();
      return toPage(tables.listIndexRange(table, index, partition, range), range.limit);
    },
    async write(change) {
      validateChanges([change]);
      await yieldToEventLoop();
      applyChanges([change]);
    },
    async transact(changes, token, userWrites = []) {
      if (userWrites.length > 0) throw new Error('The memory store cannot apply user writes.');
      validateTransaction(changes, token, 0);
      await yieldToEventLoop();
      if (appliedTokens.has(token)) return;
      applyChanges(changes);
      appliedTokens.add(token);
    },
    async remove(keys) {
      validateKeys(keys);
      await yieldToEventLoop();
      for (const key of keys) tables.set(key, undefined);
    },
  };
}
