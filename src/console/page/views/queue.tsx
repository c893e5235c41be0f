import type { VNode } from 'preact';
import { formatCount } from '../../../protocol/admin/format.ts';
import type { BoundedCount, QueueView as Queue } from '../../../protocol/admin-api.ts';
import { api } from '../api.ts';
import { ActionButton } from '../components/actions.tsx';
import { Diagnosis } from '../components/diagnosis.tsx';
import { Loaded, Page, PropertyList } from '../components/layout.tsx';
import { QueueBadges } from '../components/status.tsx';
import { formatAge, formatNameList, formatNumber, formatTime } from '../format.ts';
import { links, type QueueTab } from '../links.ts';
import { useLive } from '../live.ts';
import { createPauseAction, createResumeAction } from '../operations.ts';
import { BlockedList, DeadLetterList, GroupList, WaitingList } from './queue-lists.tsx';

interface Tab {
  id: QueueTab;
  name: string;
  count(queue: Queue): BoundedCount;
  List(props: { queue: Queue }): VNode;
}

const TABS: [Tab, ...Tab[]] = [
  { id: 'groups', name: 'Groups', count: ({ groups }) => groups, List: GroupList },
  {
    id: 'stuck',
    name: 'Blocked',
    count: ({ quarantined, backingOff }) => ({
      count: quarantined.count + backingOff.count,
      atLeast: quarantined.atLeast || backingOff.atLeast,
    }),
    List: BlockedList,
  },
  {
    id: 'waiting',
    name: 'Waiting',
    count: ({ depth }) => depth,
    List: ({ queue }) => <WaitingList queue={queue.queue} />,
  },
  { id: 'set-aside', name: 'Set aside', count: ({ setAside }) => setAside, List: DeadLetterList },
];

export function QueueView({ queue: name, tab }: { queue: string; tab: string | undefined }): VNode {
  const live = useLive(name, () => api.queue(name));
  const { value } = live;
  const activeTab = TABS.find(({ id }) => id === tab) ?? TABS[0];

  return (
    <Page
      title={name}
      caption={value?.services.length ? `Queue of ${formatNameList(value.services)}` : 'Queue'}
      badges={value && <QueueBadges queue={value} />}
      tools={value && <ActionButton action={value.paused ? createResumeAction(name) : createPauseAction(name)} />}
    >
      <Loaded live={live}>
        {(queue) => (
          <>
            <Diagnosis queue={name} />
            <PropertyList variant="figures" entries={getQueueFigures(queue)} />
            <nav class="tabs" aria-label="Lists">
              {TABS.map(({ id, name: label, count }) => (
                <a key={id} href={links.queue(name, id)} aria-current={id === activeTab.id ? 'page' : undefined}>
                  {label} <span class="muted">{formatCount(count(queue))}</span>
                </a>
              ))}
            </nav>
            <activeTab.List queue={queue} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function getQueueFigures({
  depth,
  oldestSeconds,
  activation,
  readers,
  locked,
  opensAt,
}: Queue): Record<string, VNode | string> {
  return {
    Waiting: formatCount(depth),
    Oldest: `${depth.atLeast && oldestSeconds !== undefined ? 'at least ' : ''}${formatAge(oldestSeconds)}`,
    'Groups being read': formatNumber(locked),
    'Activated readers': activation ? `${formatNumber(readers)} of ${formatNumber(activation.maxReaders)}` : '–',
    ...(activation && { [`Target (${activation.mode})`]: <small>{activation.target}</small> }),
    ...(opensAt && { Opens: <small>{formatTime(opensAt)}</small> }),
  };
}
