import { Random } from '../../test-support/simulated-aws/random.ts';
import { MAX_INDEX_LAG_MS } from '../../test-support/simulated-aws/tables.ts';
import { isIdle, isOnlyPoisonLeft, runUntilQuiet, sweepUntil } from './drain.ts';
import { createSimulationFixture, type EventCounts, MAX_EVENTS } from './fixture.ts';
import { type Audit, toEndpointKey } from './history.ts';
import { checkHistory } from './model/model.ts';
import { buildCatalog, createPlan } from './plan.ts';
import { checkNoLeftoverRecords, expireRecords } from './stored-records.ts';
import { buildEndAction } from './workload/actions.ts';
import {
  auditBroker,
  getConversationViews,
  listAllDeadLetters,
  runOperator,
  unblockEndpoint,
} from './workload/operator.ts';
import { createPullTarget, createPushTarget, runPoller } from './workload/readers.ts';
import { putState, runSender, transact } from './workload/senders.ts';
import { Workload } from './workload/workload.ts';

/** One run: the fault phase, the drain, then the model's checks. The same seed gives the same run. */
export async function simulateSingleBroker(seed: number, { trace = false } = {}): Promise<EventCounts> {
  const random = new Random(seed);
  const plan = createPlan(random);
  const { deployment, tracer, countEvent, getCounts } = createSimulationFixture(plan, random, { trace });
  const workload = new Workload(plan, deployment);
  workload.history.tracer = tracer;

  async function runScenario(): Promise<void> {
    await runFaultPhase(workload);
    await drainBroker(workload, () => plan.isLossless && !getCounts().deferred);
    const audit = await closeConversations(workload);
    checkHistory(plan, workload.history, audit);
    await checkCleanup(workload, audit);
    for (const { reason } of audit.deadLetters) countEvent(reason);
  }
  await deployment.faults.scheduler.run(runScenario(), MAX_EVENTS);

  for (const { messages } of workload.history.deliveries)
    for (const { type, sequence } of messages) countEvent(sequence ? 'message' : type);
  for (const { rejections } of workload.history.calls) for (const { code } of rejections) countEvent(code);
  return getCounts();
}

async function runFaultPhase(workload: Workload): Promise<void> {
  const { plan, deployment } = workload;
  const { faults } = deployment;
  await workload.callWithRetries(({ admin }) => admin.applyCatalog(buildCatalog(plan)));
  faults.rates = plan.rates;

  const pollers = plan.services.flatMap((queue) => {
    const { reader, readerCount } = plan.queues[queue];
    if (reader === 'poll')
      return Array.from({ length: readerCount }, () => runPoller(workload, queue, 3 * plan.callsPerSender));
    deployment.targets.set(queue, reader === 'push' ? createPushTarget(workload) : createPullTarget(workload));
    return [];
  });
  async function runSweeper(): Promise<void> {
    for (await workload.sleep(workload.random.uniform(0, 60_000)); workload.isFaultPhase; await workload.sleep(60_000))
      await deployment.runSweep();
  }
  if (!plan.isLossless) faults.scheduler.spawn(0, runSweeper);
  for (const pollerDone of pollers) faults.scheduler.spawn(0, () => pollerDone);

  await Promise.all([
    ...Array.from({ length: plan.senderCount }, () => runSender(workload)),
    plan.uses.operator && runOperator(workload),
    plan.dueShards &&
      workload
        .sleepRandomly()
        .then(() => workload.callWithRetries(({ admin }) => admin.applyCatalog({ dueShards: plan.dueShards }))),
  ]);
  await workload.sleepRandomly();
  workload.isFaultPhase = false;
  faults.rates = plan.isLossless ? plan.rates : {};
  await Promise.all(pollers);
}

async function drainBroker(workload: Workload, isLossless: () => boolean): Promise<void> {
  const { plan, history, random } = workload;
  // Waits for late writes, whose callers have timed out.
  if (!plan.isLossless) await workload.sleep(60_000);
  await runUntilQuiet(workload, plan.isLossless ? 8000 : 500);
  if (isLossless()) history.firstSweepAt = history.now();

  if (workload.poisonTags.size > 0) {
    await sweepUntil(workload, 'poison isolation', () => isOnlyPoisonLeft(workload));
    workload.poisonTags.clear();
    for (const view of (await getConversationViews(workload)).values()) {
      if (view.failure && random.chance(0.7)) await unblockEndpoint(workload, view, random.pick(['retry', 'skip']));
    }
  }
  await sweepUntil(workload, 'liveness', () => isIdle(workload));
  history.drainedAt = history.now();
}

/** Ends the initiator of each open conversation. Its target must receive the End, and then ends too. */
async function closeConversations(workload: Workload): Promise<Audit> {
  const endAll = async (endpoints) => {
    for (const { service, conversation } of endpoints)
      await transact(workload, { service, actions: [buildEndAction(workload, conversation)] });
    if (endpoints.length > 0) await runUntilQuiet(workload, 1500);
    await sweepUntil(workload, 'liveness', () => isIdle(workload));
  };
  const views = await getConversationViews(workload);
  await endAll([...views.values()].filter(({ role, state }) => role === 'initiator' && state === 'open'));

  // No handler receives an End or Error that was skipped, so the operator ends that endpoint.
  await workload.sleep(MAX_INDEX_LAG_MS);
  const deadLetters = await listAllDeadLetters(workload);
  for (const deadLetter of deadLetters) workload.addEndpoint(deadLetter);
  const skipped = deadLetters.filter(({ type, reason }) => reason === 'skipped' && /^parley\.(End|Error)/.test(type));
  await endAll([...new Map(skipped.map((deadLetter) => [toEndpointKey(deadLetter), deadLetter])).values()]);
  return auditBroker(workload, await getConversationViews(workload));
}

/** After state is deleted and TTL has run, only the catalog and the dead letters with their endpoints may remain. */
async function checkCleanup(workload: Workload, { states, deadLetters }: Audit): Promise<void> {
  for (const { service, group, state } of states)
    if (state !== 'null') await putState(workload, service, group, 'null');
  await expireRecords([workload.deployment]);
  checkNoLeftoverRecords(workload.deployment, deadLetters.length);
}
