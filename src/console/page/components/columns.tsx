import type { ConversationRow } from '../../../protocol/admin-api.ts';
import type { Message } from '../../../protocol/responses.ts';
import { links } from '../links.ts';
import { Body } from './json.tsx';
import type { Column } from './layout.tsx';
import { FailureBadge } from './status.tsx';

// Columns shared by several tables.

type EndpointRef = { service: string; conversation: string };

export const getEndpointKey = ({ service, conversation }: EndpointRef): string => `${service}/${conversation}`;

export const conversationColumn: Column<EndpointRef> = {
  name: 'Conversation',
  cell: (side) => (
    <a class="name" href={links.conversation(side)}>
      {side.conversation}
    </a>
  ),
};

export const senderColumn: Column<ConversationRow> = {
  name: 'From',
  cell: (row) => (
    <>
      {row.with} <small>{row.contract}</small>
    </>
  ),
};

export const failureColumn: Column<ConversationRow> = {
  name: 'Last failure',
  cell: ({ failure }) =>
    failure && (
      <>
        <FailureBadge failure={failure} /> <span class="error">{failure.error?.split('\n', 1)[0]}</span>
      </>
    ),
};

export const messageColumn: Column<Message> = {
  name: 'Message',
  cell: ({ type, sequence, from }) => (
    <>
      {type} {sequence > 0 && <span class="muted">#{sequence}</span>} <small>from {from}</small>
    </>
  ),
};

export const bodyColumn: Column<Message> = { name: 'Body', cell: ({ body }) => <Body text={body} /> };
