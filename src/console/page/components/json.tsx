import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { formatNumber, indentJson } from '../format.ts';

const MAX_COLLAPSED_CHARS = 10_000;
const MAX_PREVIEW_CHARS = 120;

/** Renders a body or a state from its exact JSON text. */
export function Json({ text }: { text: string }): VNode {
  const [isExpanded, setIsExpanded] = useState(false);
  const isLong = text.length > MAX_COLLAPSED_CHARS;
  // Indenting can make deeply nested JSON many times longer, so a long text is shown unformatted when expanded.
  const visibleText = useMemo(
    () => (isExpanded ? text : indentJson(text.slice(0, MAX_COLLAPSED_CHARS))),
    [text, isExpanded],
  );
  return (
    <div class="json">
      <pre>{visibleText}</pre>
      {isLong && (
        <button type="button" onClick={() => setIsExpanded(!isExpanded)}>
          {isExpanded ? 'Show only the start' : `Show all ${formatNumber(text.length)} characters`}
        </button>
      )}
    </div>
  );
}

export const truncatePreview = (text: string): string =>
  text.length > MAX_PREVIEW_CHARS ? `${text.slice(0, MAX_PREVIEW_CHARS)}…` : text;

/** A one-line preview that expands to the full body. */
export function Body({ text }: { text: string }): VNode {
  const [isOpen, setIsOpen] = useState(false);
  if (text === 'null') return <span class="muted">none</span>;
  return (
    <details class="body" onToggle={(event) => setIsOpen(event.currentTarget.open)}>
      <summary>
        <code>{truncatePreview(text)}</code>
      </summary>
      {isOpen && <Json text={text} />}
    </details>
  );
}
