import { formatCount } from '../protocol/admin/format.ts';
import type { BulkResponse, PageRequest } from '../protocol/admin-api.ts';
import type { CommandDefinition } from './command-definition.ts';
import { parseNonNegativeInteger } from './option-parsers.ts';
import { type Cell, CommandError, formatTable, type Output } from './output.ts';

const DEFAULT_LIMIT = 50;
const MAX_PAGE_SIZE = 1000;

export interface ListOptions {
  limit?: number;
  all?: boolean;
}

export const listOptions: NonNullable<CommandDefinition['options']> = [
  ['--limit <count>', `list at most this many (default: ${DEFAULT_LIMIT})`, parseNonNegativeInteger],
  ['--all', 'list all items'],
];

export interface ListDefinition<Key extends string, Item> {
  /** The response field that holds the items. */
  key: Key;
  fetchPage(page: PageRequest): Promise<Record<Key, Item[]> & { cursor?: string }>;
  buildTable(items: Item[]): Cell[][];
  /** The note to print when there are no items. */
  emptyMessage: string;
}

/** Prints page by page, so that memory use does not grow with the length of the list. */
export async function printList<Key extends string, Item>(
  output: Output,
  { all, limit = all ? Infinity : DEFAULT_LIMIT }: ListOptions,
  { key, fetchPage, buildTable, emptyMessage }: ListDefinition<Key, Item>,
): Promise<void> {
  if (limit === 0) throw new CommandError('--limit must be at least 1.');
  let [items, count, cursor]: [Item[], number, string?] = [[], 0];
  do {
    const page = await fetchPage({ cursor, limit: Math.min(limit, MAX_PAGE_SIZE) });
    items.push(...page[key].slice(0, limit - count));
    count += page[key].length;
    cursor = page.cursor;
    if (cursor && count < limit && !output.json && items.length < MAX_PAGE_SIZE)
      output.showProgress(`Found ${formatCount(count)}`);
    else if (items.length > 0) {
      await output.printResults(items, output.json ? [] : formatTable(buildTable(items)));
      items = [];
    }
  } while (cursor && count < limit && output.isOpen);
  if (count === 0 && !output.json) output.printNote(emptyMessage);
  if ((cursor || count > limit) && output.isOpen)
    output.printNote(`There may be more than these ${formatCount(limit)}: add --all, or a larger --limit.`);
}

/** Calls `runPage` until it returns no cursor, and returns the total number of changed items. */
export async function runBulkOperation(
  output: Output,
  progressLabel: string,
  runPage: (cursor?: string) => Promise<BulkResponse>,
): Promise<number> {
  let changedCount = 0;
  let cursor: string | undefined;
  try {
    do {
      const response = await runPage(cursor);
      changedCount += response.changed;
      cursor = response.cursor;
      output.showProgress(`${progressLabel}: ${formatCount(changedCount)}`);
    } while (cursor);
  } catch (error) {
    if (changedCount > 0)
      output.printNote(
        `${progressLabel} stopped after ${formatCount(changedCount)}. Run the command again for the rest.`,
      );
    throw error;
  }
  return changedCount;
}
