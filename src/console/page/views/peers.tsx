import type { VNode } from 'preact';
import { formatCount } from '../../../protocol/admin/format.ts';
import type { PeerView } from '../../../protocol/peer-api.ts';
import { api } from '../api.ts';
import { Badge, type Column, Loaded, Page, Table } from '../components/layout.tsx';
import { formatTime } from '../format.ts';
import { useLive } from '../live.ts';

const columns: Column<PeerView>[] = [
  {
    name: 'Peer',
    cell: ({ name, url }) => (
      <>
        <strong>{name}</strong> <small>{url ?? 'polls this broker for its messages'}</small>
      </>
    ),
  },
  {
    name: 'To send',
    numeric: true,
    cell: ({ backlog: { messages, conversations, more } }) => (
      <>
        {formatCount({ count: messages, atLeast: more })}
        {conversations > 0 && <small>in {formatCount(conversations, 'conversation')}</small>}
      </>
    ),
  },
  { name: 'Oldest sent', cell: ({ backlog: { oldestAt } }) => <time>{oldestAt ? formatTime(oldestAt) : '–'}</time> },
  {
    name: 'Last contact',
    cell: ({ lastContactAt }) => <time>{lastContactAt ? formatTime(lastContactAt) : 'never'}</time>,
  },
  { name: 'Status', cell: (peer) => <PeerStatus peer={peer} /> },
];

function PeerStatus({ peer: { failure, collect, drain, retired } }: { peer: PeerView }): VNode {
  return (
    <>
      <span class="badges">
        {failure && <Badge tone="bad">down</Badge>}
        {collect && <Badge>polled</Badge>}
        {drain && <Badge tone="warn">draining</Badge>}
        {retired && <Badge>retired</Badge>}
      </span>{' '}
      {failure && (
        <>
          <span class="error">{failure.error}</span>
          <small>
            {formatCount(failure.attempts, 'attempt')} since {formatTime(failure.since)}. The next is at{' '}
            {formatTime(failure.retryAt)}.
          </small>
        </>
      )}
    </>
  );
}

export function PeersView(): VNode {
  const live = useLive('peers', api.peers);
  const emptyMessage = 'This broker has no peers. They are defined in the catalog, with the routes that lead to them.';
  return (
    <Page title="Peers">
      <Loaded live={live}>
        {({ peers }) => (
          <Table
            label="Peers"
            columns={columns}
            rows={peers}
            getRowKey={({ name }) => name}
            emptyMessage={emptyMessage}
          />
        )}
      </Loaded>
    </Page>
  );
}
