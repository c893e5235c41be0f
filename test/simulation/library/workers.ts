import { ClientProcess } from './client-process.ts';
import type { Environment } from './environment.ts';
import { serveQueue } from './handlers.ts';

/** What `stop()` may take beyond `stopTimeout`. */
const FINAL_COMMIT_MS = 5000;
const DRAIN_HANDLER_TIMEOUT_MS = 60_000;

/** Runs one worker after another until `workload` settles. Each is stopped during traffic, unless it crashes first. */
export async function runWorkers(
  environment: Environment,
  queue: 'Client' | 'Server',
  workload: Promise<void>,
): Promise<void> {
  const { random, scheduler, history, plan } = environment;
  let isFinished = false;
  const finished = workload.then(() => {
    isFinished = true;
  });
  for (let lifetimeFactor = 3; !isFinished; lifetimeFactor *= 1.3) {
    const client = new ClientProcess(environment, { canCrash: true });
    const [timeout, stopTimeout] = [random.pick([2, 8, 55]), random.pick([0, 1, 20])];
    const worker = serveQueue(environment, client, queue, timeout * 1000).work(client.connection, {
      concurrency: random.int(1, 2),
      max: random.pick([1, 3, 100]),
      lockFor: random.pick(plan.isFaultFree ? [15, 30] : [3, 15]),
      timeout,
      stopTimeout,
    });
    worker.done.catch((error) => scheduler.fail(error));
    await Promise.race([environment.sleepRandomly(lifetimeFactor), client.crashed, finished]);
    if (!client.isAlive) continue;

    const deadlineAt = scheduler.now + stopTimeout * 1000 + FINAL_COMMIT_MS;
    environment.fixture.tracer?.log(`client ${client.id}`, 'stop');
    await Promise.race([worker.stop(), client.crashed, scheduler.sleep(deadlineAt - scheduler.now + 1000)]);
    history.stops.push({ processId: client.id, deadlineAt, endedAt: scheduler.now });
  }
}

/** Handles what is waiting in `queue`. Call it only once the faults have stopped. */
export function drainQueue(environment: Environment, queue: 'Client' | 'Server'): Promise<void> {
  const client = new ClientProcess(environment, { canCrash: false });
  return serveQueue(environment, client, queue, DRAIN_HANDLER_TIMEOUT_MS).drain(client.connection);
}
