import { isDeepStrictEqual } from 'node:util';
import {
  type Change,
  type IndexHit,
  type IndexName,
  type IndexRange,
  type Item,
  type Key,
  type QueryPage,
  type RecordStore,
  type SortKeyRange,
  StoreError,
  type TableName,
  TransactionInProgressError,
} from '../../src/ports/store.ts';
import type { UserWrite } from '../../src/protocol/broker-api.ts';
import { simulateCall } from './calls.ts';
import type { FaultInjector } from './fault-injector.ts';
import { serializeItemKey, Tables } from './tables.ts';
import { InvalidCallError, validateChanges, validateKeys, validateRange, validateTransaction } from './validation.ts';

const TOKEN_RETENTION_MS = 10 * 60_000;
export const SLOW_TRANSACTION_MS = 5000;

/** The one kind of user write that is simulated: a Put of `{id}`, on condition that there is no such row. */
const getUserRowId = (write: UserWrite): string => write.Put?.Item?.id?.S ?? '';
const getItemAfter = (change: Change): Item | undefined => (change.kind === 'put' ? change.item : undefined);

/**
 * DynamoDB on a virtual clock. A transaction locks its items while it runs, so that other writes conflict with it, and
 * applies its changes one at a time, so that a read can see part of it.
 */
export class SimulatedStore implements RecordStore {
  readonly tables: Tables;
  readonly userRows = new Set<string>();
  readonly #faults: FaultInjector;
  readonly #lockedIds = new Set<string>();
  readonly #tokens = new Map<string, { request: unknown; endedAt?: number }>();

  constructor(faults: FaultInjector) {
    this.#faults = faults;
    this.tables = new Tables(faults);
  }

  async get(keys: Key[]): Promise<(Item | undefined)[]> {
    validateKeys(keys);
    return await this.#simulateRead((isTorn) => {
      const initialItems = keys.map((key) => this.tables.get(key));
      return () =>
        isTorn
          ? keys.map((key, position) =>
              this.#faults.random.chance(0.5) ? this.tables.get(key) : initialItems[position],
            )
          : initialItems;
    });
  }

  async query(table: TableName, partition: string, range: SortKeyRange): Promise<QueryPage<Item>> {
    validateRange(range);
    return await this.#simulateRead((isTorn) => {
      const initialItems = this.tables.listRange(table, partition, range);
      if (!isTorn) return () => this.#toQueryPage(initialItems, range);
      const firstPart = initialItems.slice(0, this.#faults.random.int(0, initialItems.length));
      const remainingRange = { ...range, limit: range.limit - firstPart.length };
      if (firstPart.length > 0) remainingRange.from = `${firstPart.at(-1)?.key.sort}\0`;
      return () => this.#toQueryPage([...firstPart, ...this.tables.listRange(table, partition, remainingRange)], range);
    });
  }

  async queryIndex(
    table: TableName,
    index: IndexName,
    partition: string,
    range: IndexRange,
  ): Promise<QueryPage<IndexHit>> {
    validateRange(range);
    return await this.#simulateRead(
      () => () => this.#toQueryPage(this.tables.listIndexRange(table, index, partition, range), range),
    );
  }

  async write(change: Change): Promise<void> {
    validateChanges([change]);
    if (change.kind === 'check') throw new InvalidCallError('A check can only be part of a transaction.');
    return simulateCall(this.#faults, 'write', (respond, serviceMs) => {
      const rejection = this.#findRejection([change], [serializeItemKey(change.key)]);
      if (!rejection) this.#applyWrite(change.key, getItemAfter(change));
      this.#faults.scheduler.schedule(serviceMs, () => respond(rejection));
    });
  }

  async transact(changes: Change[], token: string, writes: UserWrite[] = []): Promise<void> {
    validateTransaction(changes, token, writes.length);
    const { scheduler, random } = this.#faults;
    const request = [changes, writes];
    return simulateCall(this.#faults, 'transaction', (respond, serviceMs) => {
      const previousAttempt = this.#tokens.get(token);
      if (previousAttempt && scheduler.now < (previousAttempt.endedAt ?? scheduler.now) + TOKEN_RETENTION_MS) {
        if (!isDeepStrictEqual(previousAttempt.request, request))
          return respond(new InvalidCallError(`Transaction token ${token} was already used with different changes.`));
        return respond(previousAttempt.endedAt ? undefined : new TransactionInProgressError());
      }
      const rowIds = writes.map(getUserRowId);
      const ids = [...changes.map(({ key }) => serializeItemKey(key)), ...rowIds];
      const rejection =
        this.#findRejection(changes, ids) ??
        (rowIds.some((rowId) => this.userRows.has(rowId)) ? new StoreError('refused', 'The row exists.') : undefined);
      if (rejection) return scheduler.schedule(serviceMs, () => respond(rejection));

      const isSlow = this.#faults.shouldInject('slowTransaction');
      if (isSlow) respond(new StoreError('unknown', 'No response except a 500.'));
      const durationMs = isSlow ? SLOW_TRANSACTION_MS : serviceMs;
      const attempt: { request: unknown; endedAt?: number } = { request };
      this.#tokens.set(token, attempt);
      ids.forEach((id, position) => {
        this.#lockedIds.add(id);
        scheduler.schedule(durationMs * random.next(), () => {
          const change = changes[position];
          if (!change) this.userRows.add(id);
          else if (change.kind !== 'check') this.#applyWrite(change.key, getItemAfter(change));
          this.#lockedIds.delete(id);
        });
      });
      scheduler.schedule(durationMs, () => {
        attempt.endedAt = scheduler.now;
        respond(undefined);
      });
    });
  }

  async remove(keys: Key[]): Promise<void> {
    validateKeys(keys);
    if (keys.length === 0) return;
    return simulateCall(this.#faults, 'write', (respond, serviceMs) => {
      const unprocessedKeys = keys.filter(
        (key) => this.#lockedIds.has(serializeItemKey(key)) || this.#faults.shouldInject('throttle'),
      );
      for (const key of keys) {
        if (!unprocessedKeys.includes(key)) this.#applyWrite(key, undefined);
      }
      const outcome =
        unprocessedKeys.length > 0 ? new StoreError('busy', 'Some keys were left unprocessed.') : undefined;
      this.#faults.scheduler.schedule(serviceMs, () => respond(outcome));
    });
  }

  /**
   * `startRead` returns a function that completes the read. If `isTorn`, that function reads some items again, later.
   */
  #simulateRead<T>(startRead: (isTorn: boolean) => () => T): Promise<T> {
    return simulateCall(this.#faults, 'read', (respond, serviceMs) => {
      const finishRead = startRead(this.#faults.shouldInject('tornRead'));
      this.#faults.scheduler.schedule(serviceMs, () => respond(finishRead()));
    });
  }

  #toQueryPage<T>(items: T[], { limit }: SortKeyRange): QueryPage<T> {
    if (items.length === 0 || !this.#faults.shouldInject('shortPage'))
      return { items, hasMore: items.length === limit };
    return { items: items.slice(0, this.#faults.random.int(1, items.length)), hasMore: true };
  }

  #findRejection(changes: Change[], ids: string[]): StoreError | undefined {
    let hasFailedCondition = false;
    for (const [position, change] of changes.entries()) {
      const current = this.tables.get(change.key);
      hasFailedCondition ||=
        !this.#lockedIds.has(ids[position] as string) && (current?.version ?? null) !== change.expectedVersion;
    }
    if (hasFailedCondition) return new StoreError('conflict', 'A condition failed.');
    if (!ids.some((id) => this.#lockedIds.has(id))) return undefined;
    this.#faults.countFault('overlap');
    return new StoreError('busy', 'The write conflicted with a running transaction.');
  }

  #applyWrite(key: Key, item: Item | undefined): void {
    this.tables.set(key, item);
  }
}
