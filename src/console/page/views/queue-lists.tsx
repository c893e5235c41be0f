import type { VNode } from 'preact';
import { formatCount } from '../../../protocol/admin/format.ts';
import type {
  ConversationRow,
  DeadLetterView,
  GroupView,
  MessageView,
  QueueView,
} from '../../../protocol/admin-api.ts';
import { api } from '../api.ts';
import { ActionButton } from '../components/actions.tsx';
import {
  bodyColumn,
  conversationColumn,
  failureColumn,
  getEndpointKey,
  messageColumn,
  senderColumn,
} from '../components/columns.tsx';
import { Badge, type Column, Table } from '../components/layout.tsx';
import { PAGE_SIZE, Paged } from '../components/paged.tsx';
import { GroupBadge, MessageBadge } from '../components/status.tsx';
import { formatAge, formatNumber, formatTime } from '../format.ts';
import { links } from '../links.ts';
import { createEraseAction, createResendAction, createRetryAction, createRetryAllAction } from '../operations.ts';

export function GroupList({ queue: { queue, groups, deepest } }: { queue: QueueView }): VNode {
  const columns: Column<GroupView>[] = [
    {
      name: 'Group',
      cell: ({ group }) => (
        <a class="name" href={links.group(queue, group)}>
          {group}
        </a>
      ),
    },
    { name: 'Waiting', numeric: true, cell: ({ depth }) => formatCount(depth) },
    { name: 'Conversations', numeric: true, cell: ({ conversations }) => formatCount(conversations) },
    { name: 'Oldest', numeric: true, cell: ({ oldestSeconds }) => formatAge(oldestSeconds) },
    { name: 'Status', cell: (group) => <GroupBadge group={group} /> },
  ];
  const renderTable = (label: string, rows: GroupView[]): VNode => (
    <Table
      label={label}
      columns={columns}
      rows={rows}
      getRowKey={({ group }) => group}
      emptyMessage="No group holds a message."
    />
  );
  return (
    <>
      {groups.count > PAGE_SIZE && (
        <>
          <h2>Deepest</h2>
          {renderTable('Deepest groups', deepest)}
          <h2>All</h2>
        </>
      )}
      <Paged load={(page) => api.groups(queue, page).then(({ groups: rows, cursor }) => ({ rows, cursor }))}>
        {(rows) => renderTable('Groups', rows)}
      </Paged>
    </>
  );
}

const blockedColumns: Column<ConversationRow>[] = [
  conversationColumn,
  senderColumn,
  failureColumn,
  { name: 'Attempts', numeric: true, cell: ({ failure }) => formatNumber(failure?.attempts ?? 0) },
  { name: 'Next attempt', cell: ({ failure }) => failure?.retryAt && <time>{formatTime(failure.retryAt)}</time> },
  { name: 'Actions', cell: (row) => <ActionButton action={createRetryAction(row)} /> },
];

export function BlockedList({ queue: { queue } }: { queue: QueueView }): VNode {
  const emptyMessage = 'No conversation is quarantined or backing off.';
  return (
    <Paged load={(page) => api.blocked(queue, page).then(({ conversations: rows, cursor }) => ({ rows, cursor }))}>
      {(rows) => (
        <>
          <Table
            label="Blocked conversations"
            columns={blockedColumns}
            rows={rows}
            getRowKey={getEndpointKey}
            emptyMessage={emptyMessage}
          />
          {rows.length > 0 && (
            <div class="tools">
              <ActionButton action={createRetryAllAction(queue)} />
            </div>
          )}
        </>
      )}
    </Paged>
  );
}

const waitingColumns: Column<MessageView>[] = [
  conversationColumn,
  messageColumn,
  bodyColumn,
  { name: 'Sent', cell: ({ sentAt }) => <time>{formatTime(sentAt)}</time> },
  { name: 'Status', cell: (message) => <MessageBadge message={message} /> },
];

export function WaitingList({ queue, group }: { queue: string; group?: string }): VNode {
  const emptyMessage = 'Nothing is waiting.';
  return (
    <Paged
      load={(page) => api.peek(queue, { ...page, group }).then(({ messages: rows, cursor }) => ({ rows, cursor }))}
    >
      {(rows) => (
        <Table
          label="Waiting messages"
          columns={waitingColumns}
          rows={rows}
          getRowKey={({ id }) => id}
          emptyMessage={emptyMessage}
        />
      )}
    </Paged>
  );
}

const deadLetterColumns: Column<DeadLetterView>[] = [
  conversationColumn,
  messageColumn,
  bodyColumn,
  {
    name: 'Set aside',
    cell: ({ reason, setAsideAt }) => (
      <>
        <Badge tone="warn">{reason}</Badge> <small>{formatTime(setAsideAt)}</small>
      </>
    ),
  },
  {
    name: 'Actions',
    cell: (message) => (
      <span class="tools">
        <ActionButton action={createResendAction(message)} />
        <ActionButton action={createEraseAction(message)} />
      </span>
    ),
  },
];

export function DeadLetterList({ queue: { queue } }: { queue: QueueView }): VNode {
  const emptyMessage = 'Nothing has been set aside.';
  return (
    <Paged load={(page) => api.setAside(queue, page).then(({ messages: rows, cursor }) => ({ rows, cursor }))}>
      {(rows) => (
        <Table
          label="Set-aside messages"
          columns={deadLetterColumns}
          rows={rows}
          getRowKey={({ id }) => id}
          emptyMessage={emptyMessage}
        />
      )}
    </Paged>
  );
}
