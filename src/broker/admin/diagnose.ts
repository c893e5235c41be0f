import pMap from 'p-map';
import type { Peer } from '../../catalog/catalog.ts';
import { getEndpointByHandle, getOppositeEndpoint } from '../../core/conversations/endpoint.ts';
import { countUnreadAfter, inspectGroups, toConversationRow, toGroupView } from '../../core/queries/groups.ts';
import type { Endpoint } from '../../core/records/endpoint-types.ts';
import { isProxy } from '../../core/routing/names.ts';
import { formatCount, formatDuration } from '../../protocol/admin/format.ts';
import type { Diagnosis, DiagnosisRequest, Finding } from '../../protocol/admin-api.ts';
import { isTransmissionQueue, toPeerName, toTransmissionQueueName } from '../../protocol/transmission-queue.ts';
import { readEndpointOnQueue } from '../operations/receive.ts';
import { runQuery } from '../queries/listing.ts';
import { getPeerView } from '../routing/views.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import {
  diagnoseBlockedConversation,
  diagnoseBlockedConversations,
  diagnoseHotGroup,
  diagnoseLongLock,
  diagnoseNoReader,
  diagnosePause,
  diagnoseUnavailablePeer,
} from './findings.ts';
import { inspectQueue } from './queues.ts';

const MAX_LOCK_FINDINGS = 3;

const createDiagnosis = (findings: Finding[], defaultSummary: string): Diagnosis => ({
  summary: findings[0]?.sentence ?? defaultSummary,
  findings,
});

export function getDiagnosis(
  runtime: BrokerRuntime,
  queue: string,
  { conversation, service }: DiagnosisRequest,
): Promise<Diagnosis> {
  return conversation === undefined
    ? diagnoseQueue(runtime, queue)
    : diagnoseConversation(runtime, queue, conversation, service);
}

async function diagnoseQueue(runtime: BrokerRuntime, queue: string): Promise<Diagnosis> {
  const inspection = await inspectQueue(runtime, queue);
  const { view, groups, blocked } = inspection;
  const now = runtime.ports.now();
  const isPeerQueue = isTransmissionQueue(queue);
  const groupViews = groups.map((group) => toGroupView(group, now));
  const rows = blocked
    .filter(({ retryAt }) => retryAt !== undefined)
    .map((endpoint) => toConversationRow(endpoint, now));
  const findings = [
    ...diagnosePause(view),
    ...(!isPeerQueue && groupViews.some(({ status }) => status === 'ready') ? diagnoseNoReader(inspection, now) : []),
    ...diagnoseBlockedConversations(
      queue,
      rows.filter(({ failure }) => failure?.quarantined),
      view.quarantined,
      now,
    ),
    ...diagnoseBlockedConversations(
      queue,
      rows.filter(({ failure }) => !failure?.quarantined),
      view.backingOff,
      now,
    ),
    ...groupViews.flatMap((group) => diagnoseLongLock(queue, group, now)).slice(0, MAX_LOCK_FINDINGS),
    ...view.deepest.slice(0, 1).flatMap((group) => diagnoseHotGroup(view, group)),
    ...(await (isPeerQueue ? diagnosePeer(runtime, queue) : diagnoseRelevantPeers(runtime, queue))),
  ];
  if (view.depth.count === 0) return createDiagnosis(findings, `Queue ${queue} is empty.`);
  const oldest = formatDuration(view.oldestSeconds ?? 0);
  const readers = view.locked > 0 ? `readers hold ${formatCount(view.locked, 'group')}` : 'its target is being started';
  return createDiagnosis(
    findings,
    `Nothing blocks queue ${queue}: it has ${formatCount(view.depth, 'message')}, the oldest ${oldest} old, and ${readers}.`,
  );
}

/** Inspects both endpoints, since one that has nothing to read is waiting for the other. */
async function diagnoseConversation(
  runtime: BrokerRuntime,
  queue: string,
  handle: string,
  service?: string,
): Promise<Diagnosis> {
  const requested = await readEndpointOnQueue(runtime, queue, { conversation: handle, service });
  const endpoints = await runQuery(runtime, (unitOfWork) => {
    const own = getEndpointByHandle(unitOfWork, requested.service, handle);
    return [own, getOppositeEndpoint(unitOfWork, own)].map((endpoint) => ({
      endpoint,
      waiting: countUnreadAfter(unitOfWork, endpoint),
    }));
  });
  const withBacklog = endpoints.filter(({ waiting }) => waiting > 0);
  // A proxy is always included, since messages that the peer has not sent yet are not visible here.
  const candidates = endpoints.filter(({ endpoint, waiting }) => waiting > 0 || isProxy(endpoint));
  const diagnoseEndpoint = ({ endpoint }: (typeof endpoints)[number]): Promise<Finding[]> =>
    isProxy(endpoint) ? diagnoseTransmissionQueue(runtime, endpoint.queue) : findBlockers(runtime, endpoint);
  const findings = (await Promise.all(candidates.map(diagnoseEndpoint))).flat();
  const distinct = findings.filter(
    ({ sentence }, index) => findings.findIndex((finding) => finding.sentence === sentence) === index,
  );
  const backlog = withBacklog.map(
    ({ endpoint, waiting }) => `${endpoint.service} has ${formatCount(waiting, 'message')} to process`,
  );
  return createDiagnosis(
    distinct,
    `Nothing blocks conversation ${handle}: ${backlog.join(', and ') || 'each side has processed all that it was sent'}.`,
  );
}

async function findBlockers(runtime: BrokerRuntime, endpoint: Endpoint): Promise<Finding[]> {
  const [inspection, groups] = await Promise.all([
    inspectQueue(runtime, endpoint.queue),
    runQuery(runtime, (unitOfWork) =>
      inspectGroups(unitOfWork, [endpoint]).map((group) => toGroupView(group, unitOfWork.now)),
    ),
  ]);
  const { view } = inspection;
  const now = runtime.ports.now();
  return [
    ...diagnosePause(view),
    ...diagnoseBlockedConversation(toConversationRow(endpoint, now), now),
    ...groups.flatMap((group) => [
      ...(group.lock ? diagnoseLongLock(endpoint.queue, group, now) : diagnoseNoReader(inspection, now)),
      ...diagnoseHotGroup(view, group),
    ]),
  ];
}

async function diagnosePeer(runtime: BrokerRuntime, queue: string): Promise<Finding[]> {
  const peer = (await runtime.catalog.getCatalog()).peers.get(toPeerName(queue));
  return peer ? diagnoseUnavailablePeer(await getPeerView(runtime, peer), runtime.ports.now()) : [];
}

async function diagnoseTransmissionQueue(runtime: BrokerRuntime, queue: string): Promise<Finding[]> {
  return [...diagnosePause(await runtime.catalog.getSettings(queue)), ...(await diagnosePeer(runtime, queue))];
}

/**
 * A peer is relevant if conversations of `queue` have messages waiting for it, or if it is polled and so may hold
 * messages for any queue.
 */
async function diagnoseRelevantPeers(runtime: BrokerRuntime, queue: string): Promise<Finding[]> {
  const diagnoseIfRelevant = async ({ name, collect }: Peer): Promise<Finding[]> => {
    const findings = await diagnoseTransmissionQueue(runtime, toTransmissionQueueName(name));
    if (findings.length === 0 || collect) return findings;
    const { view, groups } = await inspectQueue(runtime, toTransmissionQueueName(name));
    const hasOwnMessages = groups.some(({ backlogs }) =>
      backlogs.some(({ endpoint }) => endpoint.opposite.queue === queue),
    );
    return hasOwnMessages || view.depth.atLeast ? findings : [];
  };
  return (
    await pMap((await runtime.catalog.getCatalog()).peers.values(), diagnoseIfRelevant, { concurrency: 8 })
  ).flat();
}
