import type { EndpointView, MessageView } from '../../protocol/admin-api.ts';
import { isTransmissionQueue, toPeerName } from '../../protocol/transmission-queue.ts';

type Role = EndpointView['role'];
type EndpointProgress = Pick<EndpointView, 'service' | 'conversation' | 'read'>;

/** Returns the peer that hosts an endpoint, if it is remote. Its local proxy is on that peer's transmission queue. */
export const getPeerName = ({ queue }: EndpointView): string | undefined =>
  isTransmissionQueue(queue) ? toPeerName(queue) : undefined;

/** A row of the sequence diagram: a message, or a range of sequences that were processed and not retained. */
export type Step = { to: Role } & ({ message: MessageView } | { gap: [first: number, last: number] });

/**
 * Inserts gaps into one page of a conversation's history. A gap before the first message is known only on the first
 * page, and one after the last message only on the last page.
 */
export function buildSteps(
  messages: MessageView[],
  sides: Record<Role, EndpointProgress>,
  position: { first: boolean; last: boolean },
): Step[] {
  const lastSequenceByRole: Partial<Record<Role, number>> = position.first ? { initiator: 0, target: 0 } : {};
  const steps: Step[] = [];
  function addGapUpTo(to: Role, last: number): void {
    const previous = lastSequenceByRole[to];
    if (previous !== undefined && last > previous) steps.push({ to, gap: [previous + 1, last] });
  }

  for (const message of messages) {
    const { service, conversation } = sides.target;
    const to = message.service === service && message.conversation === conversation ? 'target' : 'initiator';
    if (message.sequence > 0) {
      addGapUpTo(to, message.sequence - 1);
      lastSequenceByRole[to] = message.sequence;
    }
    steps.push({ to, message });
  }
  if (position.last) for (const to of ['target', 'initiator'] as const) addGapUpTo(to, sides[to].read);

  // A gap has no timestamp, so gaps that start at sequence 1 are shown first.
  const isLeadingGap = (step: Step): boolean => 'gap' in step && step.gap[0] === 1;
  const leadingGaps = steps.filter(isLeadingGap).sort((a, b) => Number(b.to === 'target') - Number(a.to === 'target'));
  return [...leadingGaps, ...steps.filter((step) => !isLeadingGap(step))];
}
