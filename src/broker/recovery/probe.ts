import { hasSucceededSince } from '../../core/activation/outage.ts';
import { updateMonitor } from '../../core/activation/slots.ts';
import { findEndpoint, isBlocked, toEndpointAddress } from '../../core/conversations/endpoint.ts';
import { unblockEndpoint } from '../../core/groups/failure.ts';
import type { Monitor, Recovery } from '../../core/records/activation-types.ts';
import type { Endpoint } from '../../core/records/endpoint-types.ts';
import { decodeSortableNumber, encodeSortableNumber } from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import { PROBE_INTERVAL_MS } from '../delivery/outcomes.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { getBlockedEndpoints } from '../queries/blocked-endpoints.ts';
import { indexSources, listIndexHits, runQuery } from '../queries/listing.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { retryEndpoints } from './retry-endpoints.ts';

/** After this long in quarantine, a conversation is probed only once a message of its type has succeeded. */
const UNPROMPTED_PROBING_MS = 60 * 60_000;
/** A single quarantined conversation is assumed to hold a poison message. */
const MIN_SUSPECTS = 2;
const PAGE_SIZE = 100;
const MAX_PAGES = 5;

/** The next state, and how soon to check again. Without `delayMs`, the next success or quarantine schedules that. */
type RecoveryStep = { recovery: Recovery | undefined; delayMs?: number };

/**
 * Ends quarantines that an outage caused. It retries one quarantined conversation early, every 30 s, and all the
 * others when that one succeeds. A message that is known to be poison is never retried early.
 */
export async function checkRecovery(runtime: BrokerRuntime, queue: string): Promise<void> {
  const claimedUntil = runtime.ports.now() + PROBE_INTERVAL_MS;
  const claimed = await runTransaction(runtime, (unitOfWork) =>
    updateMonitor(unitOfWork, queue, ({ recovery }) => {
      if ((recovery?.checkAt ?? Infinity) > unitOfWork.now + timing.maxClockSkewMs) return undefined;
      return Object.assign(recovery ?? {}, { checkAt: claimedUntil });
    }),
  );
  if (!claimed) return;

  const { recovery, delayMs } = await runRecoveryStep(runtime, queue, claimed);
  const checkAt = await runTransaction(runtime, (unitOfWork) =>
    updateMonitor(unitOfWork, queue, (monitor) => {
      if (!holdsClaim(monitor, claimed)) return undefined;
      const next = delayMs === undefined ? undefined : unitOfWork.now + delayMs;
      monitor.recovery = recovery || next !== undefined ? { ...recovery, checkAt: next } : undefined;
      return next;
    }),
  );
  if (checkAt !== undefined) await runtime.ports.scheduleEvent(checkAt, { recovery: queue });
}

/**
 * A success during a step changes `checkAt` and schedules another check, which may run concurrently. Only the step
 * that set the current `checkAt` may start a probe or store its result, so that no probe's outcome is overwritten.
 */
const holdsClaim = ({ recovery }: Monitor, claimed: Recovery): boolean => recovery?.checkAt === claimed.checkAt;

async function runRecoveryStep(runtime: BrokerRuntime, queue: string, recovery: Recovery): Promise<RecoveryStep> {
  const { probe, retrying } = recovery;
  const outcome = probe && (await runQuery(runtime, (unitOfWork) => getProbeOutcome(unitOfWork, probe)));
  if (probe && outcome === 'pending')
    return { recovery, delayMs: isRecent(probe.startedAt, runtime.ports.now()) ? PROBE_INTERVAL_MS : undefined };
  if (retrying || outcome === 'succeeded') return retrySuspects(runtime, queue, retrying?.after);
  return startProbe(runtime, queue, recovery);
}

function getProbeOutcome(
  unitOfWork: UnitOfWork,
  probe: NonNullable<Recovery['probe']>,
): 'pending' | 'succeeded' | 'failed' {
  const endpoint = findEndpoint(unitOfWork, probe);
  if (!endpoint || endpoint.cursor > probe.cursor) return 'succeeded';
  return endpoint.failure?.attempts === probe.attempts && !isBlocked(endpoint, unitOfWork.now) ? 'pending' : 'failed';
}

const isRecent = (time: number, now: number): boolean => now < time + UNPROMPTED_PROBING_MS;

/** Whether the endpoint's failures may be the result of an outage. */
const isSuspect = (endpoint: Endpoint | undefined): endpoint is Endpoint =>
  endpoint?.failure !== undefined && !endpoint.failure.poison;

async function retrySuspects(
  runtime: BrokerRuntime,
  queue: string,
  after: NonNullable<Recovery['retrying']>['after'],
): Promise<RecoveryStep> {
  const { hits, next } = await listIndexHits(
    runtime,
    [indexSources.quarantined(queue), indexSources.backingOff(queue)],
    PAGE_SIZE,
    after,
  );
  const suspects = (await runQuery(runtime, (unitOfWork) => getBlockedEndpoints(unitOfWork, hits))).filter(isSuspect);
  await retryEndpoints(
    runtime,
    suspects,
    (endpoint) => isSuspect(endpoint) && isBlocked(endpoint, runtime.ports.now()),
  );
  return next ? { recovery: { retrying: { after: next } }, delayMs: 0 } : { recovery: {}, delayMs: PROBE_INTERVAL_MS };
}

async function startProbe(runtime: BrokerRuntime, queue: string, claimed: Recovery): Promise<RecoveryStep> {
  const { poisonBefore: from = 0, checkAt } = claimed;
  const search = await findSuspects(runtime, queue, from);
  if (!search.hasMore && search.suspects.length < MIN_SUSPECTS) return { recovery: undefined };
  const probe = await runTransaction(runtime, (unitOfWork) => {
    const isEligible = ({ failure }: Endpoint): boolean =>
      isRecent(failure?.quarantinedAt ?? 0, unitOfWork.now) ||
      hasSucceededSince(unitOfWork, queue, failure?.type, failure?.firstFailedAt ?? failure?.quarantinedAt ?? 0);
    const [longestWaiting] = search.suspects
      .filter((suspect) => isBlocked(suspect, unitOfWork.now) && isEligible(suspect))
      .sort((a, b) => (a.retryAt ?? 0) - (b.retryAt ?? 0));
    const endpoint = longestWaiting && findEndpoint(unitOfWork, longestWaiting);
    if (!isSuspect(endpoint)) return undefined;
    // The probe is stored in the transaction that starts it, since it can succeed before this step ends.
    return updateMonitor(unitOfWork, queue, (monitor) => {
      if (!holdsClaim(monitor, claimed)) return undefined;
      unblockEndpoint(unitOfWork, endpoint);
      const started = {
        ...toEndpointAddress(endpoint),
        cursor: endpoint.cursor,
        attempts: endpoint.failure?.attempts ?? 0,
        startedAt: unitOfWork.now,
      };
      monitor.recovery = { poisonBefore: search.from, probe: started, checkAt };
      return started;
    });
  });
  const hasMoreToList = search.hasMore && search.from > from;
  return {
    recovery: { poisonBefore: search.from, probe },
    delayMs: probe || hasMoreToList ? PROBE_INTERVAL_MS : undefined,
  };
}

/** The first suspects that were quarantined at or after `from`, and the time before which there is none. */
async function findSuspects(
  runtime: BrokerRuntime,
  queue: string,
  from: number,
): Promise<{ suspects: Endpoint[]; from: number; hasMore: boolean }> {
  const source = { ...indexSources.quarantined(queue), from: encodeSortableNumber(from) };
  const suspects: Endpoint[] = [];
  let page: Awaited<ReturnType<typeof listIndexHits>> | undefined;
  for (let count = 0; count < MAX_PAGES && suspects.length < MIN_SUSPECTS && (!page || page.next); count++) {
    page = await listIndexHits(runtime, [source], PAGE_SIZE, page?.next);
    const { hits } = page;
    suspects.push(
      ...(await runQuery(runtime, (unitOfWork) => getBlockedEndpoints(unitOfWork, hits))).filter(isSuspect),
    );
  }
  const lastSort = page?.hits.at(-1)?.sort;
  const firstAt =
    suspects[0]?.failure?.quarantinedAt ?? (lastSort === undefined ? from : decodeSortableNumber(lastSort));
  return { suspects, from: firstAt, hasMore: page?.next !== undefined };
}
