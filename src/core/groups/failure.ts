import { ParleyError, quoteText } from '../../protocol/errors.ts';
import { hasSucceededSince } from '../activation/outage.ts';
import { endConversation, rotateFencingToken } from '../conversations/end.ts';
import { isFailing, saveEndpoint } from '../conversations/endpoint.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { getBackoffMs, timing } from '../timing.ts';
import { getQueue } from '../transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { forceGroupReady } from './group-record.ts';

const MAX_ERROR_CHARS = 1000;

/** Counts a failed attempt for the entry at `cursor + 1`. The backoff starts at `failedAt`. */
export function recordFailure(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  { sequence, type }: { sequence: number; type?: string },
  errorText: string,
  failedAt: number = unitOfWork.now,
): void {
  const { queue, service, handle: conversation } = endpoint;
  const { maxAttempts, onPoison } = getQueue(unitOfWork.environment.catalog, queue);
  const attempts = (endpoint.failure?.attempts ?? 0) + 1;
  const error = errorText.slice(0, MAX_ERROR_CHARS).toWellFormed();
  const isExhausted = attempts >= maxAttempts;
  const quarantinedAt = isExhausted ? (endpoint.failure?.quarantinedAt ?? unitOfWork.now) : undefined;
  const event = isExhausted && onPoison === 'quarantine' ? 'quarantined' : 'failed';
  unitOfWork.postCommit.events.push({ event, queue, service, conversation, attempts });
  const firstFailedAt = endpoint.failure?.firstFailedAt ?? unitOfWork.now;
  const isProvenPoison =
    attempts > 1 && (endpoint.failure?.poison || hasSucceededSince(unitOfWork, queue, type, firstFailedAt));
  endpoint.failure = {
    sequence,
    attempts,
    error,
    quarantinedAt,
    type,
    firstFailedAt,
    poison: isProvenPoison || undefined,
  };
  if (!isProvenPoison && onPoison === 'quarantine')
    unitOfWork.postCommit.failures.push({ queue, type, quarantined: isExhausted });

  if (!isExhausted || onPoison === 'quarantine') {
    blockEndpoint(unitOfWork, endpoint, failedAt + (isExhausted ? timing.quarantineRetryMs : getBackoffMs(attempts)));
  } else if (endpoint.ended) skipMessage(unitOfWork, endpoint);
  else {
    // `error` is not included, because the opposite service may belong to another team.
    const description = `${service} failed ${attempts} times on one message.`;
    endConversation(unitOfWork, endpoint, { error: { code: 'poison_message', description } });
  }
}

export function blockEndpoint(unitOfWork: UnitOfWork, endpoint: Endpoint, until: number): void {
  endpoint.retryAt = until > unitOfWork.now ? until : undefined;
  saveEndpoint(unitOfWork, endpoint);
}

/** The group may have become idle while the endpoint was blocked, so the same transaction marks it ready. */
export function unblockEndpoint(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  endpoint.retryAt = undefined;
  saveEndpoint(unitOfWork, endpoint);
  forceGroupReady(unitOfWork, endpoint, endpoint.priority);
}

export function retryMessage(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  assertFailing(endpoint);
  unblockEndpoint(unitOfWork, endpoint);
}

/** Only sets `skipPosition`. Maintenance dead-letters the entry. */
export function skipMessage(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  assertFailing(endpoint);
  endpoint.skipPosition = endpoint.cursor + 1;
  endpoint.retryAt = undefined;
  rotateFencingToken(unitOfWork, endpoint);
}

function assertFailing(endpoint: Endpoint): void {
  if (isFailing(endpoint)) return;
  const { service, handle } = endpoint;
  throw new ParleyError(
    'not_blocked',
    `Conversation ${quoteText(handle)} of ${service} is not failing on any message.`,
  );
}
