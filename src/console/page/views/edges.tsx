import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Edge } from '../graph.ts';

/** Edges attach at a node's title, so that they do not move when its badges change. */
const TITLE_CENTER_PX = 24;

function buildEdgePath(from: HTMLElement, to: HTMLElement): string {
  const isForward = from.offsetLeft < to.offsetLeft;
  const [x1, x2] = isForward
    ? [from.offsetLeft + from.offsetWidth, to.offsetLeft]
    : [from.offsetLeft, to.offsetLeft + to.offsetWidth];
  // A right-to-left edge is drawn lower, so that it does not overlap the left-to-right one.
  const offsetY = isForward ? TITLE_CENTER_PX : TITLE_CENTER_PX + 16;
  const [y1, y2] = [from.offsetTop + offsetY, to.offsetTop + offsetY];
  const middle = (x1 + x2) / 2;
  const arrowOffset = isForward ? -8 : 8;
  return `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2 + arrowOffset} ${y2}H${x2 + arrowOffset / 8}`;
}

/**
 * Draws `edges` between the children that have a `data-node` attribute, at their rendered positions. Highlights the
 * edges of the hovered or focused node.
 */
export function EdgeLayer({ edges, children }: { edges: Edge[]; children: ComponentChildren }): VNode {
  const container = useRef<HTMLDivElement>(null);
  const [edgePaths, setEdgePaths] = useState<(Edge & { path: string })[]>([]);
  const [activeNode, setActiveNode] = useState<string>();
  const updateActiveNode = ({ target }: Event): void =>
    setActiveNode((target as Element).closest<HTMLElement>('[data-node]')?.dataset.node);

  useLayoutEffect(() => {
    const elements = [...(container.current?.querySelectorAll<HTMLElement>('[data-node]') ?? [])];
    const nodes = new Map(elements.map((element) => [element.dataset.node, element]));
    const observer = new ResizeObserver(() =>
      setEdgePaths(
        edges.flatMap((edge) => {
          const [from, to] = [nodes.get(edge.from), nodes.get(edge.to)];
          return from && to ? { ...edge, path: buildEdgePath(from, to) } : [];
        }),
      ),
    );
    for (const element of elements) observer.observe(element);
    return () => observer.disconnect();
  }, [edges]);

  return (
    <div
      class="map"
      ref={container}
      onPointerOver={updateActiveNode}
      onPointerLeave={updateActiveNode}
      onFocusIn={updateActiveNode}
    >
      <svg aria-hidden="true">
        <marker id="tip" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0 0 8 4 0 8z" />
        </marker>
        {edgePaths.map(({ from, to, open, path }) => (
          <path
            key={`${from}\n${to}`}
            class={`edge ${open ? 'open' : ''} ${activeNode && activeNode !== from && activeNode !== to ? 'dimmed' : ''}`}
            d={path}
            marker-end="url(#tip)"
          />
        ))}
      </svg>
      {children}
    </div>
  );
}
