import type { Endpoint } from '../../../src/core/records/endpoint-types.ts';
import { isRouted } from '../../../src/core/routing/names.ts';
import { deriveLocalId } from '../../../src/core/routing/proxy.ts';
import { toPeerName } from '../../../src/protocol/transmission-queue.ts';
import { assertInvariant } from '../model/violation.ts';
import type { BrokerNode, EndpointHistory } from './broker-node.ts';

const RESTORE_ABORT_CODES = ['broker_restored', 'conversation_lost'];

/** A non-proxy endpoint, and its opposite endpoint if that exists. */
export interface LocalEndpoint {
  node: BrokerNode;
  endpoint: Endpoint;
  history: EndpointHistory;
  oppositeNode: BrokerNode;
  opposite?: LocalEndpoint;
}

export interface Restore {
  node: BrokerNode;
  /** The broker that `node` replaced, whose dispatchers may have kept running for a while. */
  replacedNode: BrokerNode;
  /** When the restored broker began to serve. */
  restoredAt: number;
}

export function listLocalEndpoints(nodes: Map<string, BrokerNode>): LocalEndpoint[] {
  const localEndpoints = [...nodes.values()].flatMap((node) =>
    node
      .listEndpoints()
      .filter(({ remote }) => !remote)
      .map((endpoint): LocalEndpoint => {
        const oppositeNode = isRouted(endpoint) ? nodes.get(toPeerName(endpoint.opposite.queue)) : node;
        return { node, endpoint, history: node.getHistory(endpoint.service, endpoint.handle), oppositeNode };
      }),
  );
  for (const local of localEndpoints.filter(({ endpoint }) => endpoint.role === 'initiator')) {
    const { node, oppositeNode, endpoint } = local;
    const direction = { id: endpoint.id.slice(0, -1), from: endpoint.service, to: endpoint.opposite.service };
    const id = node === oppositeNode ? endpoint.opposite.id : `${deriveLocalId(node.name, direction)}t`;
    local.opposite = localEndpoints.find((other) => other.node === oppositeNode && other.endpoint.id === id);
    if (local.opposite) local.opposite.opposite = local;
  }
  return localEndpoints;
}

const describeEndpoint = ({ node, history }: LocalEndpoint) => `${node.name}/${history.service}/${history.handle}`;
const isAborted = (local?: LocalEndpoint) =>
  RESTORE_ABORT_CODES.includes(local?.node.abortCodes.get(local.history.handle));

/** Whether a restore may have undone a change to either endpoint. */
export function isAffected(local: LocalEndpoint, restore: Restore | undefined): boolean {
  const restoredEndpoint = [local, local.opposite].find((candidate) => candidate?.node === restore?.node);
  if (!restore || (local.node !== restore.node && local.oppositeNode !== restore.node)) return false;
  if (restoredEndpoint?.node.restoredEndpointIds.has(restoredEndpoint.endpoint.id)) return true;
  const { createdAt } = local.endpoint;
  const reachedReplacedBroker = restore.replacedNode
    .listEndpoints()
    .some((candidate) => candidate.createdAt === createdAt);
  // The 1,000 ms allow for clock skew.
  if (createdAt > restore.restoredAt + 1000 && !reachedReplacedBroker) return false;
  // An unacknowledged begin is transmitted again, and then every guarantee applies to it.
  return (
    isAborted(local) ||
    isAborted(local.opposite) ||
    (!local.opposite && !local.node.abortCodes.has(local.history.handle))
  );
}

/** Call before the open endpoints are ended. Handlers end on every Error, so an open endpoint has received none. */
export function checkRestoreErrors(localEndpoints: LocalEndpoint[], restore: Restore | undefined): void {
  for (const local of localEndpoints) {
    const mustHaveError = local.node !== local.oppositeNode && isAffected(local, restore);
    assertInvariant(
      !mustHaveError || local.endpoint.ended,
      'durability',
      `${describeEndpoint(local)} received no Error after the restore`,
    );
  }
}

export interface SequenceStatus {
  sequence: number;
  status: string;
}

/** Each message of an unaffected endpoint was processed once and in order, or else dead-lettered and returned once. */
export function checkMessageOutcomes(
  local: LocalEndpoint,
  deadLetterBodies: Set<string>,
  statuses: SequenceStatus[],
): void {
  const { history, endpoint, opposite } = local;
  const name = describeEndpoint(local);
  assertInvariant(!isAborted(local), 'durability', `${name} was aborted without a restore`);
  const received = opposite?.history.received.filter(({ sequence }) => sequence) ?? [];
  const returned = history.received
    .filter(({ type }) => type === 'parley.Undelivered')
    .map(({ body }) => JSON.parse(body));
  assertInvariant(
    history.sent.length === endpoint.lastSentSequence,
    'atomicity',
    `${name} has sent messages that no response reported`,
  );
  for (const { sequence, body } of received) {
    const sent = history.sent.find((candidate) => candidate.sequence === sequence);
    assertInvariant(sent?.body === body, 'exactly-once order', `${name}: message ${sequence} is not what was sent`);
  }
  for (const { sequence, body } of history.sent) {
    const isProcessed = received.some((candidate) => candidate.sequence === sequence && !candidate.unhandled);
    const returnedCopies = returned.filter(({ about }) => about === sequence);
    const label = `${name}: message ${sequence}`;
    assertInvariant(
      isProcessed !== deadLetterBodies.has(body),
      'durability',
      `${label} was both processed and dead-lettered, or neither`,
    );
    assertInvariant(
      returnedCopies.length === (isProcessed || endpoint.ended.silent ? 0 : 1),
      'system messages',
      `${label} was returned ${returnedCopies.length} times`,
    );
    assertInvariant(
      returnedCopies.every((candidate) => JSON.stringify(candidate.body) === body),
      'system messages',
      `${label} was returned changed`,
    );
    const { status } = statuses.find((candidate) => candidate.sequence === sequence);
    assertInvariant(
      (isProcessed ? /^processed$/ : /^(expired|discarded)$/).test(status),
      'status',
      `${label} has status ${status}`,
    );
  }
}

/** The ordering invariants, which also hold after a restore. */
export function checkOrder(localEndpoints: LocalEndpoint[], restore: Restore | undefined): void {
  const unrestoredMessages = localEndpoints
    .filter(({ node }) => node !== restore?.node)
    .flatMap(({ history }) => history.received);
  const processed = new Set(
    unrestoredMessages.filter(({ sequence, unhandled }) => sequence && !unhandled).map(({ body }) => body),
  );
  for (const local of localEndpoints) {
    const { received } = local.history;
    const positions = received.map(({ id }) => Number(id.split('.').at(-1)));
    assertInvariant(
      new Set(positions).size === positions.length,
      'exactly-once order',
      `${describeEndpoint(local)} received a message twice`,
    );
    let [lastSequence, hasEnded] = [0, false];
    for (const { type, sequence, body } of received) {
      assertInvariant(
        !sequence || (sequence > lastSequence && !hasEnded),
        'exactly-once order',
        `${describeEndpoint(local)} received ${sequence} out of order`,
      );
      lastSequence = sequence || lastSequence;
      hasEnded ||= type === 'parley.End' && local.node !== local.oppositeNode;
      const returned = type === 'parley.Undelivered' && JSON.stringify(JSON.parse(body).body);
      assertInvariant(
        !processed.has(returned),
        'durability',
        `${describeEndpoint(local)} received Undelivered for a message that was processed`,
      );
    }
  }
}
