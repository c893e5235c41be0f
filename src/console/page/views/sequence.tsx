import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { EndpointView, MessageView, PageRequest } from '../../../protocol/admin-api.ts';
import { api } from '../api.ts';
import { Json, truncatePreview } from '../components/json.tsx';
import { Badge } from '../components/layout.tsx';
import { PAGE_SIZE, Paged, type RowPage } from '../components/paged.tsx';
import { FailureBadge, MESSAGE_TONES, MessageBadge } from '../components/status.tsx';
import { formatTime } from '../format.ts';
import { buildSteps, getPeerName, type Step } from '../steps.ts';

interface SequenceProps {
  /** The endpoint whose handle the operator entered. */
  requested: EndpointView;
  initiator: EndpointView;
  target: EndpointView;
}

/** A conversation as a sequence diagram, with the initiator on the left. */
export function Sequence({ requested, ...sides }: SequenceProps): VNode {
  const isLong = sides.initiator.read + sides.target.read > PAGE_SIZE;
  const [fromStart, setFromStart] = useState(!isLong);

  async function load(page: PageRequest): Promise<RowPage<MessageView>> {
    const { messages, cursor } = await api.history(requested.service, requested.conversation, {
      ...page,
      recent: !fromStart,
    });
    return { rows: messages, cursor };
  }

  return (
    <section aria-label="Sequence diagram">
      {isLong && (
        <label class="check">
          <input type="checkbox" checked={fromStart} onChange={() => setFromStart(!fromStart)} />
          Show it from the beginning
        </label>
      )}
      <Paged key={String(fromStart)} load={load}>
        {(messages, { first, last }) => {
          const steps = buildSteps(messages, sides, { first: first && fromStart, last });
          return (
            <ol class="sequence">
              {first && !fromStart && <li class="placeholder muted">Earlier messages are omitted.</li>}
              {steps.map((step) => (
                <Arrow key={'gap' in step ? `${step.to} ${step.gap[0]}` : step.message.id} step={step} sides={sides} />
              ))}
              {steps.length === 0 && fromStart && <li class="placeholder muted">No messages to show.</li>}
            </ol>
          );
        }}
      </Paged>
    </section>
  );
}

function Arrow({ step, sides }: { step: Step; sides: Omit<SequenceProps, 'requested'> }): VNode {
  const [isOpen, setIsOpen] = useState(false);
  const peer = getPeerName(sides[step.to]);
  const direction = <span class="visually-hidden">To {sides[step.to].service}: </span>;

  if ('gap' in step) {
    const [first, last] = step.gap;
    return (
      <li class={`to-${step.to} gap`}>
        <div class="arrow muted">
          {direction}
          {first === last ? `#${first}` : `#${first} to #${last}`}{' '}
          {peer ? `transferred to ${peer}` : 'processed, not retained'}
        </div>
      </li>
    );
  }

  const { type, sequence, replyTo, body, sentAt, status } = step.message;
  return (
    <li class={`to-${step.to} ${MESSAGE_TONES[status]} ${sequence === 0 ? 'notice' : ''}`}>
      <time class="muted">{formatTime(sentAt)}</time>
      <details onToggle={(event) => setIsOpen(event.currentTarget.open)}>
        <summary>
          <span class="arrow">
            {direction}
            {sequence > 0 && <span class="muted">#{sequence}</span>}
            <strong>{type}</strong>
            {replyTo !== undefined && <span class="muted">in reply to #{replyTo}</span>}
            <DeliveryBadge message={step.message} receiver={sides[step.to]} />
          </span>
          {!isOpen && body !== 'null' && <code>{truncatePreview(body)}</code>}
        </summary>
        {isOpen && <Json text={body} />}
      </details>
    </li>
  );
}

function DeliveryBadge({ message, receiver }: { message: MessageView; receiver: EndpointView }): VNode {
  const { failure, blocking } = receiver;
  if (getPeerName(receiver) && message.status !== 'set_aside') return <Badge>in transit</Badge>;
  if (failure && blocking?.id === message.id && message.status === 'queued') return <FailureBadge failure={failure} />;
  return <MessageBadge message={message} />;
}
