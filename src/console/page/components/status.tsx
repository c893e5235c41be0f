import type { VNode } from 'preact';
import { formatCount } from '../../../protocol/admin/format.ts';
import type { GroupView, MessageView, QueueView } from '../../../protocol/admin-api.ts';
import type { FailureView } from '../../../protocol/responses.ts';
import { Badge, type Tone } from './layout.tsx';

/** Returns the conditions of `queue` that need an operator's attention, most severe first. */
export function getQueueAlerts(queue: QueueView): { tone: Tone; text: string }[] {
  const conditions: [unknown, Tone, string][] = [
    [queue.stall, 'bad', 'target failing'],
    [queue.quarantined.count, 'bad', `${formatCount(queue.quarantined)} quarantined`],
    [queue.backingOff.count, 'warn', `${formatCount(queue.backingOff)} backing off`],
    [queue.setAside.count, 'warn', `${formatCount(queue.setAside)} set aside`],
    [queue.paused, 'warn', 'paused'],
  ];
  return conditions.filter(([isActive]) => isActive).map(([, tone, text]) => ({ tone, text }));
}

export function QueueBadges({ queue }: { queue: QueueView }): VNode {
  return (
    <span class="badges">
      {getQueueAlerts(queue).map(({ tone, text }) => (
        <Badge key={text} tone={tone}>
          {text}
        </Badge>
      ))}
      {queue.opensAt && <Badge>outside its schedule</Badge>}
      {(queue.readers > 0 || queue.locked > 0) && <Badge tone="busy">reading</Badge>}
    </span>
  );
}

const GROUP_TONES: Record<GroupView['status'], Tone> = { ready: 'good', locked: 'busy', blocked: 'bad', idle: 'plain' };

export const GroupBadge = ({ group }: { group: GroupView }): VNode => (
  <Badge tone={GROUP_TONES[group.status]}>{group.status}</Badge>
);

export const FailureBadge = ({ failure }: { failure: FailureView }): VNode =>
  failure.quarantined ? <Badge tone="bad">quarantined</Badge> : <Badge tone="warn">backing off</Badge>;

export const MESSAGE_TONES: Record<MessageView['status'], Tone> = {
  queued: 'plain',
  processing: 'busy',
  processed: 'good',
  set_aside: 'warn',
  quarantined: 'bad',
};

export function MessageBadge({ message: { status, reason, cleared } }: { message: MessageView }): VNode {
  const text = status === 'set_aside' ? [`set aside: ${reason}`, cleared].filter(Boolean).join(', then ') : status;
  return <Badge tone={MESSAGE_TONES[status]}>{text}</Badge>;
}
