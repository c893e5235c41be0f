import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { api, storeTokenFromUrl } from './api.ts';
import { ActionProvider } from './components/actions.tsx';
import { Empty, Page } from './components/layout.tsx';
import { links, parseSegments } from './links.ts';
import { pollSettings, refreshAll, useLive } from './live.ts';
import { ConversationView } from './views/conversation.tsx';
import { FindView } from './views/find.tsx';
import { GroupView } from './views/group.tsx';
import { MapView } from './views/map.tsx';
import { PeersView } from './views/peers.tsx';
import { QueueView } from './views/queue.tsx';
import { QueuesView } from './views/queues.tsx';

const SECTIONS = [
  { name: 'Map', href: links.map, roots: [''] },
  { name: 'Queues', href: links.queues, roots: ['queues', 'groups'] },
  { name: 'Conversations', href: links.conversations, roots: ['conversations'] },
  { name: 'Peers', href: links.peers, roots: ['peers'] },
];

function renderView([root, first, second]: string[]): VNode {
  if (root === '') return <MapView />;
  if (root === 'peers') return <PeersView />;
  if (root === 'queues') return first ? <QueueView key={first} queue={first} tab={second} /> : <QueuesView />;
  if (root === 'groups' && first && second) return <GroupView key={location.hash} queue={first} group={second} />;
  if (root === 'conversations') {
    return first && second ? <ConversationView key={location.hash} service={first} handle={second} /> : <FindView />;
  }
  return (
    <Page title="Nothing here">
      <Empty>The console has no view at this address.</Empty>
    </Page>
  );
}

function useRouteSegments(): string[] {
  const readSegments = (): string[] => {
    if (storeTokenFromUrl()) refreshAll();
    return parseSegments(location.hash);
  };
  const [segments, setSegments] = useState(readSegments);
  useLayoutEffect(() => addEventListener('hashchange', () => setSegments(readSegments())), []);
  return segments;
}

export function App(): VNode {
  const segments = useRouteSegments();
  const [isLive, setIsLive] = useState(true);
  const consoleInfo = useLive('about', api.about, { intervalMultiplier: 10 }).value;
  useEffect(() => {
    if (consoleInfo) pollSettings.refreshMs = consoleInfo.refreshMs;
  }, [consoleInfo]);

  function toggleLive(): void {
    pollSettings.live = !isLive;
    setIsLive(pollSettings.live);
    if (pollSettings.live) refreshAll();
  }

  return (
    <ActionProvider>
      <header class="bar">
        <span class="brand">
          <img src="/console/icon.svg" alt="" width="24" height="24" />
          Parley
        </span>
        <nav aria-label="Sections">
          {SECTIONS.map(({ name, href, roots }) => (
            <a key={name} href={href} aria-current={roots.includes(segments[0] ?? '') ? 'page' : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <span class="broker">{consoleInfo?.broker}</span>
        <label class="check">
          <input type="checkbox" checked={isLive} onChange={toggleLive} />
          Live
        </label>
      </header>
      {renderView(segments)}
    </ActionProvider>
  );
}
