import { decodeSortableNumber } from '../../../src/core/records/keys.ts';
import { awsLatencies, erraticLatencies, FaultInjector } from '../../../test-support/simulated-aws/fault-injector.ts';
import { Random } from '../../../test-support/simulated-aws/random.ts';
import { Scheduler } from '../../../test-support/simulated-aws/scheduler.ts';
import { SimulatedDeployment } from '../deployment/deployment.ts';
import { type EventCounts, isCausedByFault, MAX_EVENTS } from '../fixture.ts';
import { assertInvariant } from '../model/violation.ts';
import { expireRecords, findUnexpectedItems, hasPendingWork, isEndpoint } from '../stored-records.ts';
import { Tracer } from '../tracer.ts';
import { createBackup, restoreBackup, stopDeployment } from './backup.ts';
import { BrokerNode } from './broker-node.ts';
import {
  checkMessageOutcomes,
  checkOrder,
  checkRestoreErrors,
  isAffected,
  listLocalEndpoints,
  type Restore,
} from './model.ts';
import { Network } from './network.ts';
import {
  type BrokerName,
  brokerNames,
  buildCatalog,
  conversationRoutes,
  createPlan,
  type Plan,
  servicesByBroker,
} from './plan.ts';
import { Workload } from './workload.ts';

const MINUTE_MS = 60_000;
const MAX_DRAIN_ROUNDS = 100;
/** The stored field names of a pending handshake and of a pending purge, in a peer record. */
const PENDING_PEER_WORK_PATTERN = /"(owesGreeting|purgeUntil)"/;
/**
 * Further errors that a fault or a restore can cause. Brokers only log background errors, so any other must fail the
 * run.
 */
const ROUTED_FAULT_ERROR_PATTERN = /conflicted with a running transaction|later epoch|not collected|acknowledged none/i;

/** Three brokers on a faulty network, one of which may be restored from a backup. */
export async function simulateRoutes(seed: number, { trace = false } = {}): Promise<EventCounts> {
  const run = new RoutedRun(new Random(seed), trace);
  await run.scheduler.run(run.runScenario(), MAX_EVENTS);
  return { ...run.counts, ...run.faults.injectedCounts };
}

class RoutedRun {
  readonly scheduler = new Scheduler();
  readonly counts: EventCounts = {};
  readonly nodes = new Map<BrokerName, BrokerNode>();
  readonly plan: Plan;
  readonly faults: FaultInjector;
  readonly network: Network;
  readonly workload: Workload;
  readonly tracer: Tracer | undefined;
  readonly random: Random;
  restore: Restore | undefined;

  constructor(random: Random, trace: boolean) {
    this.random = random;
    this.plan = createPlan(random);
    this.faults = new FaultInjector(
      this.scheduler,
      random,
      this.plan.hasErraticLatency ? erraticLatencies : awsLatencies,
    );
    this.network = new Network(this.faults, this.countEvent);
    this.workload = new Workload(this.plan, random);
    this.tracer = trace ? new Tracer(this.scheduler) : undefined;
    this.tracer?.log('plan', this.plan);
  }

  readonly countEvent = (name: string) => {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  };

  async runScenario(): Promise<void> {
    for (const name of brokerNames) this.#addNode(this.#createNode(name));
    await this.#runOnEveryNode((node) =>
      node.callWithRetries(({ admin }) => admin.applyCatalog(buildCatalog(this.plan, node.name))),
    );
    await this.#runFaultPhase();
    await this.#drain(MINUTE_MS);
    checkRestoreErrors(listLocalEndpoints(this.nodes), this.restore);
    for (const { node, endpoint } of listLocalEndpoints(this.nodes).filter(({ endpoint }) => !endpoint.ended)) {
      await this.workload.transact(node, endpoint.service, [{ end: { conversation: endpoint.handle } }]);
    }
    await this.#drain(0);
    await this.#checkHistories();
    await this.#checkCleanup();
  }

  async #runFaultPhase(): Promise<void> {
    const { plan, random, workload, nodes } = this;
    this.faults.rates = plan.rates;
    this.network.rates = plan.networkRates;
    const sleepRandomly = () => this.scheduler.sleep(plan.paceMs * random.logUniform(0.1, 3));
    const runConversation = async () => {
      const [name, service, to] = random.pick(conversationRoutes);
      await sleepRandomly();
      const node = nodes.get(name);
      const conversation = await workload.beginConversation(node, service, to);
      for (let step = random.int(0, 3); conversation && step > 0; step--) {
        await sleepRandomly();
        await workload.sendOrEnd(node, service, conversation);
      }
    };
    const runReader = async (name: BrokerName) => {
      for (let step = 0; step < 8; step++) {
        await sleepRandomly();
        await this.#pollQueues(nodes.get(name));
      }
    };
    const restoreDone =
      plan.restoredBroker && this.#backUpAndRestore(plan.restoredBroker, sleepRandomly).then(runConversation);
    await Promise.all([
      ...Array.from({ length: plan.conversationCount }, runConversation),
      ...brokerNames.map(runReader),
      restoreDone,
    ]);
    workload.isFaultPhase = false;
    this.faults.rates = {};
    this.network.stopFaults();
  }

  /**
   * Processes at most one batch from each of the broker's queues. Queues with no ready group are skipped, only to save
   * time.
   */
  async #pollQueues(node: BrokerNode): Promise<boolean> {
    if (node.deployment.isStopped) return false;
    const hasReadyGroup = (owner: BrokerNode, queue: string) =>
      owner.deployment.store.tables.listAll().some(({ ready }) => ready?.partition.startsWith(`${queue}#`));
    let hasProcessed = false;
    for (const peer of this.plan.isCPolling && node.name === 'c' ? (['a', 'b'] as const) : []) {
      if (hasReadyGroup(this.nodes.get(peer), '_peer.c'))
        await node.callWithRetries((broker) => broker.handleScheduledEvent({ peer }).catch(() => {}));
    }
    for (const queue of servicesByBroker[node.name]) {
      if (hasReadyGroup(node, queue) && (await this.workload.processBatch(node, queue))) hasProcessed = true;
    }
    return hasProcessed;
  }

  async #backUpAndRestore(name: BrokerName, sleepRandomly: () => Promise<void>): Promise<void> {
    const replacedNode = this.nodes.get(name);
    const { restoresOldBackup } = this.plan;
    if (!restoresOldBackup) await sleepRandomly();
    const backup = await createBackup(replacedNode.deployment, sleepRandomly);
    await (restoresOldBackup ? this.#drain(MINUTE_MS) : sleepRandomly());
    this.network.deployments.delete(name);
    await stopDeployment(replacedNode.deployment);

    const node = this.#createNode(name);
    const { damaged } = await restoreBackup(node.deployment, replacedNode.deployment, backup, (event) =>
      this.#handleEvent(node, event),
    );
    for (const { id } of node.listEndpoints()) node.restoredEndpointIds.add(id);
    this.#addNode(node);
    this.restore = { node, replacedNode, restoredAt: this.scheduler.now };
    this.countEvent(damaged.length > 0 ? 'restore with local damage' : 'restore');
    this.tracer?.log('restored', name);
    // Random duplicates seldom arrive between a restore and the end of the run, so these are forced.
    for (const replay of this.network.beginReplays.slice(-4)) replay(this.random.logUniform(1000, 200_000));
  }

  #createNode(name: BrokerName): BrokerNode {
    const { plan, random, tracer } = this;
    const node = new BrokerNode(name);
    node.deployment = new SimulatedDeployment(this.faults, {
      processCount: plan.processCount,
      createSettings: () => ({
        name,
        skewMs: Math.round(random.uniform(-499, 499)),
        reuseRecords: random.chance(plan.reuseRecords),
        lingerMs: 0,
      }),
      report: (event) => this.#handleEvent(node, event),
      wrapServices: (services) => ({
        ...(tracer?.wrapServices(services) ?? services),
        createPeerClient: this.network.createPeerClient,
      }),
    });
    return node;
  }

  #addNode(node: BrokerNode): void {
    this.nodes.set(node.name, node);
    this.network.deployments.set(node.name, node.deployment);
  }

  #handleEvent(node: BrokerNode, event): void {
    this.tracer?.log(node.name, event);
    this.countEvent(event.event === 'conversation_lost' ? `lost: ${event.code}` : event.event);
    if (event.event === 'conversation_lost') node.abortCodes.set(event.conversation, event.code);
    if (event.error && !ROUTED_FAULT_ERROR_PATTERN.test(event.error) && !isCausedByFault(event.error, this.faults)) {
      this.scheduler.fail(new Error(JSON.stringify(event)));
    }
  }

  #runOnEveryNode<T>(operation: (node: BrokerNode) => Promise<T>): Promise<T[]> {
    return Promise.all(Array.from(this.nodes.values(), operation));
  }

  /** Polls and sweeps until nothing is ready, due, running or in flight. */
  async #drain(lateWriteMs: number): Promise<void> {
    const nodes = [...this.nodes.values()];
    const listPendingItems = () =>
      nodes.flatMap(({ deployment }) =>
        deployment.store.tables
          .listAll()
          .filter((item) => hasPendingWork(item) || PENDING_PEER_WORK_PATTERN.test(item.data)),
      );
    for (let round = 0; ; round++) {
      for (let quietPollCount = 0; quietPollCount < 2; await this.scheduler.sleep(1500)) {
        quietPollCount = (await this.#runOnEveryNode((node) => this.#pollQueues(node))).includes(true)
          ? 0
          : quietPollCount + 1;
      }
      // Waits for late writes, whose callers have timed out.
      if (round === 0) await this.scheduler.sleep(lateWriteMs);
      const pendingItems = listPendingItems();
      if (
        pendingItems.length + this.network.inFlightCount === 0 &&
        nodes.every(({ deployment }) => deployment.runningCount === 0)
      )
        return;
      assertInvariant(
        round < MAX_DRAIN_ROUNDS,
        'liveness',
        `${pendingItems.map(({ key, data }) => `${key.partition} ${data.slice(0, 900)}`)}`,
      );
      const earliestDueAt = Math.min(
        ...pendingItems.map(({ due, ready }) => (due && !ready ? decodeSortableNumber(due.sort) : 0)),
      );
      const hasOnlyPurges = pendingItems.length > 0 && pendingItems.every(({ key }) => key.partition.startsWith('L#'));
      await this.scheduler.sleep(
        hasOnlyPurges ? 10 * MINUTE_MS : Math.max(MINUTE_MS, pendingItems.length && earliestDueAt - this.scheduler.now),
      );
      await this.#runOnEveryNode(({ deployment }) => deployment.runSweep());
    }
  }

  async #checkHistories(): Promise<void> {
    const localEndpoints = listLocalEndpoints(this.nodes);
    const deadLetterBodies = new Set<string>();
    for (const { deployment } of this.nodes.values()) {
      for (const { data } of deployment.store.tables.listAll().filter(({ key }) => key.sort.startsWith('A#'))) {
        const { content, blob } = JSON.parse(data);
        deadLetterBodies.add((content ?? JSON.parse(deployment.blobs.texts.get(blob) ?? '{}')).body);
      }
    }
    checkOrder(localEndpoints, this.restore);
    for (const local of localEndpoints) {
      for (const { type, sequence } of local.history.received) this.countEvent(sequence ? 'message' : type);
      if (isAffected(local, this.restore)) continue;
      const { service, handle, sent } = local.history;
      const getStatus = async ({ sequence }) => ({
        sequence,
        ...(await local.node.callWithRetries(({ api }) => api.status(service, handle, sequence))),
      });
      checkMessageOutcomes(local, deadLetterBodies, await Promise.all(sent.map(getStatus)));
    }
  }

  /** After a month only conversations with a dead letter remain, and a replayed begin recreates no other. */
  async #checkCleanup(): Promise<void> {
    await expireRecords(Array.from(this.nodes.values(), ({ deployment }) => deployment));
    await Promise.all(this.network.beginReplays.slice(0, 2).map((replay) => replay(0)));
    for (const { name, deployment } of this.nodes.values()) {
      const leftovers = findUnexpectedItems(deployment).filter(
        (item) => isEndpoint(item) || item.key.partition.startsWith('G#'),
      );
      assertInvariant(leftovers.length === 0, 'cleanup', `${name}: ${leftovers.map(({ data }) => data.slice(0, 900))}`);
    }
  }
}
