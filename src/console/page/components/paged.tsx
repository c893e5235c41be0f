import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type LiveOptions, useLive } from '../live.ts';
import { Loaded } from './layout.tsx';

export const PAGE_SIZE = 25;

export interface RowPage<Row> {
  rows: Row[];
  cursor?: string;
}

interface PagedProps<Row> extends LiveOptions {
  load(page: { cursor?: string; limit: number }): Promise<RowPage<Row>>;
  children(rows: Row[], position: { first: boolean; last: boolean }): ComponentChildren;
}

/** Shows and polls one page of a list at a time. Pass a `key` that changes whenever the list does. */
export function Paged<Row>({ load, intervalMultiplier: slower, children }: PagedProps<Row>): VNode {
  const [cursors, setCursors] = useState<string[]>([]);

  // The broker can return an empty page that still has a cursor.
  async function loadNonEmptyPage(signal: AbortSignal): Promise<RowPage<Row>> {
    let page: RowPage<Row> = { rows: [], cursor: cursors.at(-1) };
    do page = await load({ cursor: page.cursor, limit: PAGE_SIZE });
    while (page.rows.length === 0 && page.cursor !== undefined && !signal.aborted);
    return page;
  }
  const live = useLive(cursors.at(-1) ?? '', loadNonEmptyPage, { intervalMultiplier: slower });
  const next = live.value?.cursor;

  return (
    <>
      <Loaded live={live}>
        {({ rows }) => children(rows, { first: cursors.length === 0, last: next === undefined })}
      </Loaded>
      <Pager
        previous={cursors.length > 0 ? () => setCursors(cursors.slice(0, -1)) : undefined}
        next={next === undefined ? undefined : () => setCursors([...cursors, next])}
      >
        Page {cursors.length + 1}
      </Pager>
    </>
  );
}

export function Pager(props: { previous?(): void; next?(): void; children: ComponentChildren }): VNode | null {
  const { previous, next, children } = props;
  if (!previous && !next) return null;
  // `aria-disabled`, since a `disabled` button would lose the focus on reaching the last page.
  return (
    <nav class="pager" aria-label="Pages">
      <button type="button" aria-disabled={!previous} onClick={previous}>
        Previous
      </button>
      <span class="muted">{children}</span>
      <button type="button" aria-disabled={!next} onClick={next}>
        Next
      </button>
    </nav>
  );
}
