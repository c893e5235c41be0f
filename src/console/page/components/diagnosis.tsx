import type { VNode } from 'preact';
import type { DiagnosisRequest, Finding } from '../../../protocol/admin-api.ts';
import { api } from '../api.ts';
import { links } from '../links.ts';
import { useLive } from '../live.ts';
import { Loaded } from './layout.tsx';

const SEVERE_CAUSES: Finding['cause'][] = ['quarantined', 'target_unreachable', 'target_not_receiving', 'peer_down'];

/** Shows the same findings as `parley why`. */
export function Diagnosis({ queue, request = {} }: { queue: string; request?: DiagnosisRequest }): VNode {
  const live = useLive(JSON.stringify([queue, request]), () => api.why(queue, request));
  return (
    <section aria-label="Why" class="why">
      <Loaded live={live}>
        {({ summary, findings }) =>
          findings.length === 0 ? (
            <p class="callout good">{summary}</p>
          ) : (
            findings.map((finding) => (
              <FindingCallout
                key={`${finding.cause} ${finding.conversation}`}
                finding={finding}
                hasLink={!request.conversation}
              />
            ))
          )
        }
      </Loaded>
    </section>
  );
}

function FindingCallout({ finding, hasLink }: { finding: Finding; hasLink: boolean }): VNode {
  const { cause, sentence, fixes, service, conversation } = finding;
  return (
    <div class={`callout ${SEVERE_CAUSES.includes(cause) ? 'bad' : 'warn'}`}>
      <p>
        {sentence}{' '}
        {hasLink && service && conversation && (
          <a href={links.conversation({ service, conversation })}>Open the conversation</a>
        )}
      </p>
      {fixes.length > 0 && (
        <details>
          <summary>From the command line</summary>
          {fixes.map(({ command, note }) => (
            <p key={command} class="fix">
              <code>{command}</code> <span class="muted">{note}</span>
            </p>
          ))}
        </details>
      )}
    </div>
  );
}
