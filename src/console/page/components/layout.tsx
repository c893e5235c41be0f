import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Live } from '../live.ts';

interface ChildrenProps {
  children?: ComponentChildren;
}

interface PageProps extends ChildrenProps {
  title: string;
  /** The line above the title. */
  caption?: ComponentChildren;
  badges?: ComponentChildren;
  tools?: ComponentChildren;
}

/** The frame of a view. It focuses its title on opening, so that Tab continues from there. */
export function Page({ title, caption, badges, tools, children }: PageProps): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    document.title = `${title} · Parley`;
    heading.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [title]);
  return (
    <main>
      <header class="title">
        <div>
          {caption && <p class="muted">{caption}</p>}
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {badges}
        </div>
        <div class="tools">{tools}</div>
      </header>
      {children}
    </main>
  );
}

export function Loaded<Value>(props: { live: Live<Value>; children(value: Value): ComponentChildren }): VNode {
  const { value, error } = props.live;
  return (
    <>
      {error !== undefined && (
        <p class="callout bad" role="alert">
          {error} {value !== undefined && 'The data below is from the last successful response.'}
        </p>
      )}
      {value === undefined && error === undefined && <p class="empty loading">Loading…</p>}
      {value !== undefined && props.children(value)}
    </>
  );
}

export const Empty = ({ children }: ChildrenProps): VNode => <p class="empty">{children}</p>;

export type Tone = 'plain' | 'good' | 'busy' | 'warn' | 'bad';

export const Badge = ({ tone = 'plain', children }: ChildrenProps & { tone?: Tone }): VNode => (
  <span class={`badge ${tone}`}>{children}</span>
);

/** A definition list. Entries whose value is undefined or false are omitted. */
export function PropertyList({
  entries,
  variant = 'properties',
}: {
  entries: Record<string, ComponentChildren>;
  variant?: 'properties' | 'figures';
}) {
  const visibleEntries = Object.entries(entries).filter(([, value]) => value !== undefined && value !== false);
  return (
    <dl class={variant}>
      {visibleEntries.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export interface Column<Row> {
  name: string;
  numeric?: boolean;
  cell(row: Row): ComponentChildren;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  /** A stable key, so that a row keeps the focus while the list changes. */
  getRowKey(row: Row): string;
  emptyMessage: string;
}

export function Table<Row>({ label, columns, rows, getRowKey, emptyMessage }: TableProps<Row>): VNode {
  if (rows.length === 0) return <Empty>{emptyMessage}</Empty>;
  const getColumnClass = (column: Column<Row>): string | undefined => (column.numeric ? 'numeric' : undefined);
  return (
    <div class="card scrollable">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.name} scope="col" class={getColumnClass(column)}>
                {column.name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={getRowKey(row)}>
              {columns.map((column) => (
                <td key={column.name} class={getColumnClass(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
