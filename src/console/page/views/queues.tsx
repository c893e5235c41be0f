import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount } from '../../../protocol/admin/format.ts';
import type { PageRequest, QueueView } from '../../../protocol/admin-api.ts';
import { api } from '../api.ts';
import { type Column, Page, Table } from '../components/layout.tsx';
import { Paged, type RowPage } from '../components/paged.tsx';
import { getQueueAlerts, QueueBadges } from '../components/status.tsx';
import { formatAge, formatNumber } from '../format.ts';
import { links } from '../links.ts';

/** Filtering by alerts can query every queue, so it polls less often. */
const FILTERED_INTERVAL_MULTIPLIER = 30;

const columns: Column<QueueView>[] = [
  { name: 'Queue', cell: ({ queue }) => <a href={links.queue(queue)}>{queue}</a> },
  { name: 'Waiting', numeric: true, cell: ({ depth }) => formatCount(depth) },
  { name: 'Groups', numeric: true, cell: ({ groups }) => formatCount(groups) },
  { name: 'Oldest', numeric: true, cell: ({ oldestSeconds }) => formatAge(oldestSeconds) },
  { name: 'Readers', numeric: true, cell: ({ readers, activation }) => (activation ? formatNumber(readers) : '–') },
  { name: 'Status', cell: (queue) => <QueueBadges queue={queue} /> },
];

export function QueuesView(): VNode {
  const [alertsOnly, setAlertsOnly] = useState(false);

  async function load(page: PageRequest): Promise<RowPage<QueueView>> {
    const { queues, cursor } = await api.queues(page);
    return { rows: queues.filter((queue) => !alertsOnly || getQueueAlerts(queue).length > 0), cursor };
  }
  const tools = (
    <label class="check">
      <input type="checkbox" checked={alertsOnly} onChange={() => setAlertsOnly(!alertsOnly)} />
      Only those that need attention
    </label>
  );
  const emptyMessage = alertsOnly ? 'No queue needs attention.' : 'There are no queues yet.';

  return (
    <Page title="Queues" tools={tools}>
      <Paged key={String(alertsOnly)} load={load} intervalMultiplier={alertsOnly ? FILTERED_INTERVAL_MULTIPLIER : 1}>
        {(rows) => (
          <Table
            label="Queues"
            columns={columns}
            rows={rows}
            getRowKey={({ queue }) => queue}
            emptyMessage={emptyMessage}
          />
        )}
      </Paged>
    </Page>
  );
}
