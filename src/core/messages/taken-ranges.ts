import { removeWhere } from '../conversations/endpoint.ts';
import type { Endpoint, TakenRange } from '../records/endpoint-types.ts';

// A caller can take its reply from behind unread messages. The entry then stays in its segment, and the cursor later
// skips it.

export function isPositionTaken({ takenRanges }: Endpoint, position: number): boolean {
  return takenRanges?.some((range) => range.position <= position && position < range.position + range.count) ?? false;
}

export function isSequenceTaken({ takenRanges = [] }: Endpoint, sequence: number): boolean {
  return takenRanges.some((range) => range.sequence <= sequence && sequence < range.sequence + range.count);
}

export function markTaken(endpoint: Endpoint, position: number, sequence: number): void {
  const ranges = [...(endpoint.takenRanges ?? []), { position, sequence, count: 1 }];
  const merged: TakenRange[] = [];
  for (const range of ranges.sort((a, b) => a.position - b.position)) {
    const last = merged.at(-1);
    const isAdjacent =
      last?.sequence && last.position + last.count === range.position && last.sequence + last.count === range.sequence;
    if (isAdjacent) last.count += range.count;
    else merged.push(range);
  }
  endpoint.takenRanges = merged;
}

export function dropPassedRanges(endpoint: Endpoint): void {
  endpoint.takenRanges = removeWhere(
    endpoint.takenRanges,
    ({ position, count }) => position + count - 1 <= endpoint.cursor,
  );
}
