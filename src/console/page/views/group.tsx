import type { VNode } from 'preact';
import { formatCount } from '../../../protocol/admin/format.ts';
import type { GroupDetail } from '../../../protocol/admin-api.ts';
import { api } from '../api.ts';
import { conversationColumn, failureColumn, getEndpointKey, senderColumn } from '../components/columns.tsx';
import { Json } from '../components/json.tsx';
import { type Column, Empty, Loaded, Page, PropertyList, Table } from '../components/layout.tsx';
import { GroupBadge } from '../components/status.tsx';
import { formatAge, formatNumber, formatTime } from '../format.ts';
import { links } from '../links.ts';
import { useLive } from '../live.ts';
import { WaitingList } from './queue-lists.tsx';

const columns: Column<GroupDetail['waiting'][number]>[] = [
  conversationColumn,
  senderColumn,
  { name: 'Priority', numeric: true, cell: ({ priority }) => priority },
  { name: 'Waiting', numeric: true, cell: ({ depth }) => formatNumber(depth) },
  { name: 'Oldest', numeric: true, cell: ({ oldestSeconds }) => formatAge(oldestSeconds) },
  failureColumn,
];

export function GroupView({ queue, group }: { queue: string; group: string }): VNode {
  const live = useLive(group, () => api.group(queue, group));
  const caption = (
    <>
      Group on <a href={links.queue(queue)}>{queue}</a>
    </>
  );
  return (
    <Page title={group} caption={caption} badges={live.value && <GroupBadge group={live.value} />}>
      <Loaded live={live}>
        {({ depth, conversations, oldestSeconds, lock, state, waiting }) => (
          <>
            <PropertyList
              variant="figures"
              entries={{
                Waiting: formatCount(depth),
                Conversations: formatCount(conversations),
                Oldest: formatAge(oldestSeconds),
                'Locked until': lock && <small>{formatTime(lock.until)}</small>,
              }}
            />
            <h2>State</h2>
            {state === 'null' ? <Empty>This group has no state.</Empty> : <Json text={state} />}
            <h2>Conversations</h2>
            <Table
              label="Conversations"
              columns={columns}
              rows={waiting}
              getRowKey={getEndpointKey}
              emptyMessage="No conversation has anything waiting."
            />
            <h2>Waiting messages</h2>
            <WaitingList queue={queue} group={group} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
