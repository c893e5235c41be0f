/** Values by partition, each partition ordered by sort key. */
export class SortedPartitions<T> {
  readonly #partitions = new Map<string, { sortKeys: string[]; values: T[] }>();

  get(partition: string, sort: string): T | undefined {
    const rows = this.#partitions.get(partition);
    if (!rows) return undefined;
    const index = findLowerBound(rows.sortKeys, sort);
    return rows.sortKeys[index] === sort ? rows.values[index] : undefined;
  }

  /** `undefined` deletes. */
  set(partition: string, sort: string, value: T | undefined): void {
    const rows = this.#partitions.get(partition) ?? { sortKeys: [], values: [] };
    const index = findLowerBound(rows.sortKeys, sort);
    const deleteCount = rows.sortKeys[index] === sort ? 1 : 0;
    rows.sortKeys.splice(index, deleteCount, ...(value ? [sort] : []));
    rows.values.splice(index, deleteCount, ...(value ? [value] : []));
    if (rows.sortKeys.length > 0) this.#partitions.set(partition, rows);
    else this.#partitions.delete(partition);
  }

  /** Both bounds are included. */
  listRange(partition: string, from: string, to: string, limit: number): T[] {
    const rows = this.#partitions.get(partition);
    if (!rows) return [];
    const start = findLowerBound(rows.sortKeys, from);
    return rows.values.slice(start, Math.min(start + limit, findLowerBound(rows.sortKeys, `${to}\0`)));
  }

  listAll(): T[] {
    return [...this.#partitions.values()].flatMap(({ values }) => values);
  }
}

/** The index of the first key that is not less than `sort`. */
function findLowerBound(sortKeys: string[], sort: string): number {
  let [low, high] = [0, sortKeys.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sortKeys[middle] as string) < sort) low = middle + 1;
    else high = middle;
  }
  return low;
}
