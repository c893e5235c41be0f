import { catalogOf } from '../../../src/catalog/define.ts';
import { Random } from '../../../test-support/simulated-aws/random.ts';
import { type EventCounts, MAX_EVENTS } from '../fixture.ts';
import { checkNoLeftoverRecords, expireRecords } from '../stored-records.ts';
import { auditBroker } from './audit.ts';
import { Callers } from './callers.ts';
import { checkDeadlines } from './checks/deadlines.ts';
import { checkFailures } from './checks/failures.ts';
import { checkHandling } from './checks/handling.ts';
import { checkRecovery } from './checks/recovery.ts';
import { checkReplies } from './checks/replies.ts';
import { Environment } from './environment.ts';
import { InjectedError } from './handlers.ts';
import { runOutage, sendJobs } from './jobs.ts';
import { createPlan } from './plan.ts';
import { runWorkers } from './workers.ts';

const SWEEP_INTERVAL_MS = 60_000;

/** The real library's callers and workers, on a faulty network, against one simulated broker. */
export async function simulateLibrary(seed: number, { trace = false } = {}): Promise<EventCounts> {
  const random = new Random(seed);
  const environment = new Environment(createPlan(random), random, trace);
  using _ = captureErrorLog(environment);
  await environment.scheduler.run(runScenario(environment), MAX_EVENTS);
  return environment.fixture.getCounts();
}

async function runScenario(environment: Environment): Promise<void> {
  const { plan, history, services, fixture } = environment;
  const { deployment } = fixture;
  await deployment
    .pickServer()
    .execute(({ admin }) => admin.applyCatalog(catalogOf([services.client, services.server])));
  const callers = new Callers(environment);
  await applyLoad(environment, callers);

  const audit = await auditBroker(environment, callers);
  for (const check of [checkDeadlines, checkFailures, checkHandling, checkReplies, checkRecovery]) {
    check(plan, history, audit);
  }
  await expireRecords([deployment]);
  checkNoLeftoverRecords(deployment, audit.deadLetters.length);
}

async function applyLoad(environment: Environment, callers: Callers): Promise<void> {
  const { plan, scheduler, random } = environment;
  const { deployment } = environment.fixture;
  environment.isUnderLoad = true;
  deployment.faults.rates = plan.rates;
  scheduler.spawn(random.uniform(0, SWEEP_INTERVAL_MS), async () => {
    for (; environment.isUnderLoad; await scheduler.sleep(SWEEP_INTERVAL_MS)) await deployment.runSweep();
  });

  const workloads = { requests: () => callers.runWorkload(), jobs: sendJobs, outage: runOutage };
  const workload = workloads[plan.workload](environment).then(() => environment.sleepRandomly(3));
  await Promise.all([
    workload,
    ...Array.from({ length: plan.workerCount }, () => runWorkers(environment, 'Server', workload)),
    plan.servesInitiatorQueue && runWorkers(environment, 'Client', workload),
  ]);
  environment.isUnderLoad = false;
  deployment.faults.rates = {};
}

/** The library may log a failed disposal and a failed `onError`. Any other entry fails the run. */
function captureErrorLog({ history, scheduler, fixture }: Environment): Disposable {
  const original = console.error;
  console.error = (_format: string, text: string, error: Error) => {
    fixture.tracer?.log('log', text, error?.message);
    if (text.includes('could not end its conversation')) history.disposeFailureTimes.push(scheduler.now);
    else if (error instanceof InjectedError) fixture.countEvent('onError failed');
    else scheduler.fail(new Error(`The library logged: ${text} ${error}`));
  };
  return {
    [Symbol.dispose]() {
      console.error = original;
    },
  };
}
