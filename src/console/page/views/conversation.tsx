import type { VNode } from 'preact';
import { formatCount } from '../../../protocol/admin/format.ts';
import type { EndpointView } from '../../../protocol/admin-api.ts';
import { api } from '../api.ts';
import { ActionButton } from '../components/actions.tsx';
import { Diagnosis } from '../components/diagnosis.tsx';
import { Badge, Loaded, Page, PropertyList, type Tone } from '../components/layout.tsx';
import { FailureBadge } from '../components/status.tsx';
import { formatNumber, formatTime } from '../format.ts';
import { links } from '../links.ts';
import { useLive } from '../live.ts';
import { createEndAction, createRetryAction, createSkipAction } from '../operations.ts';
import { getPeerName } from '../steps.ts';
import { Sequence } from './sequence.tsx';

const STATUS_BADGES: Record<EndpointView['status'], [Tone, string]> = {
  open: ['good', 'open'],
  ended: ['plain', 'ended'],
  peer_ended: ['plain', 'the other side has ended'],
  expired: ['warn', 'its lifetime has expired'],
  closed: ['plain', 'closed'],
};

export function ConversationView({ service, handle }: { service: string; handle: string }): VNode {
  const live = useLive(handle, () => api.inspect(service, handle));
  const loadedSide = live.value?.side;
  const caption = loadedSide
    ? `Conversation under ${loadedSide.contract}, begun ${formatTime(loadedSide.begunAt)}`
    : 'Conversation';

  return (
    <Page title={handle} caption={caption}>
      <Loaded live={live}>
        {({ side, far }) => {
          const [initiator, target] = side.role === 'initiator' ? [side, far] : [far, side];
          // Messages pending for a remote endpoint are diagnosed through the local endpoint.
          const sidesToDiagnose = new Set(
            [side, far]
              .filter((endpoint) => endpoint.waiting > 0)
              .map((endpoint) => (getPeerName(endpoint) ? side : endpoint)),
          );
          return (
            <>
              {[...sidesToDiagnose].map(({ role, queue, service, conversation }) => (
                <Diagnosis key={role} queue={queue} request={{ service, conversation }} />
              ))}
              <div class="sides">
                {[initiator, target].map((endpoint) =>
                  getPeerName(endpoint) ? (
                    <RemoteSide key={endpoint.role} side={endpoint} />
                  ) : (
                    <LocalSide key={endpoint.role} side={endpoint} />
                  ),
                )}
              </div>
              <Sequence requested={side} initiator={initiator} target={target} />
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

/** An endpoint on a peer. Only that broker can show its details or act on it. */
function RemoteSide({ side }: { side: EndpointView }): VNode {
  const properties = { Peer: <a href={links.peers}>{getPeerName(side)}</a>, 'In transit': formatNumber(side.waiting) };
  return (
    <section class="card side" aria-label={`${side.service}, the ${side.role}`}>
      <header>
        <h2>{side.service}</h2>
        <span class="muted">{side.role}</span>
      </header>
      <PropertyList entries={properties} />
    </section>
  );
}

function LocalSide({ side }: { side: EndpointView }): VNode {
  const { service, role, queue, group, failure, blocking, timers, status } = side;
  const [tone, text] = STATUS_BADGES[status];
  const hasEnded = status === 'ended' || status === 'closed';
  const properties = {
    Handle: <span class="name">{side.conversation}</span>,
    Queue: <a href={links.queue(queue)}>{queue}</a>,
    Group: (
      <a class="name" href={links.group(queue, group)}>
        {group}
      </a>
    ),
    Messages: `${formatNumber(side.sent)} sent, ${formatNumber(side.read)} read, ${formatNumber(side.waiting)} waiting`,
    'Awaits replies to': side.openRequests.length > 0 && side.openRequests.map((sequence) => `#${sequence}`).join(', '),
    Timers: timers.length > 0 && timers.map(({ name, at }) => `${name ?? 'unnamed'} at ${formatTime(at)}`).join('; '),
    'Locked until': side.lock && formatTime(side.lock.until),
    Expires: side.expiresAt && formatTime(side.expiresAt),
    Failed: failure && formatCount(failure.attempts, 'time'),
    'Next attempt': failure?.retryAt && formatTime(failure.retryAt),
  };

  return (
    <section class="card side" aria-label={`${service}, the ${role}`}>
      <header>
        <h2>{service}</h2>
        <span class="muted">{role}</span>
        <span class="badges">
          <Badge tone={tone}>{text}</Badge>
          {failure && <FailureBadge failure={failure} />}
        </span>
      </header>
      <PropertyList entries={properties} />
      {failure?.error && <pre class="error">{failure.error}</pre>}
      <div class="tools">
        {failure && <ActionButton action={createRetryAction(side)} />}
        {blocking && <ActionButton action={createSkipAction(blocking)} />}
        {!hasEnded && <ActionButton action={createEndAction(side)} />}
      </div>
    </section>
  );
}
