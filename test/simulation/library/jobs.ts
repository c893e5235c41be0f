import { ClientProcess } from './client-process.ts';
import type { Environment } from './environment.ts';
import { recordCall } from './record-call.ts';
import type { Body } from './services.ts';

const MINUTE_MS = 60_000;

/** Fire-and-forget senders. The handler of some jobs sets timers. */
export async function sendJobs(environment: Environment): Promise<void> {
  const { plan, random } = environment;
  const runSender = async (): Promise<void> => {
    for (let count = 0; count < plan.callsPerCaller; count++) {
      await environment.sleepRandomly();
      const timerSeconds = Array.from({ length: random.pick([0, 0, 1, 2]) }, () => random.pick([1, 20, 600]));
      await sendJob(environment, { tag: environment.createId(), timerSeconds });
    }
  };
  await Promise.all(Array.from({ length: plan.callerCount }, runSender));
}

/** Every job fails for 1 to 25 minutes. A poison job may arrive before the outage or during it. */
export async function runOutage(environment: Environment): Promise<void> {
  const { scheduler, random, history } = environment;
  const sendNewJob = () => sendJob(environment, { tag: environment.createId() });
  const sendPoison = () => {
    environment.poisonTag = environment.createId();
    return sendJob(environment, { tag: environment.poisonTag });
  };
  const poisonTiming = random.pick(['before', 'before', 'during', 'never']);
  if (poisonTiming === 'before') {
    await sendPoison();
    await scheduler.sleep(MINUTE_MS / 2);
    await sendNewJob();
    await scheduler.sleep(MINUTE_MS / 6);
  }

  environment.isDependencyDown = true;
  const durationMs = random.logUniform(MINUTE_MS, (environment.plan.isFaultFree ? 25 : 4) * MINUTE_MS);
  const sendLater = (send: () => Promise<void>) => scheduler.sleep(random.uniform(0, durationMs)).then(send);
  // The broker treats a single quarantined conversation as poison, so two jobs fail from the start.
  const sends = [sendNewJob(), sendNewJob(), ...Array.from({ length: random.int(0, 3) }, () => sendLater(sendNewJob))];
  if (poisonTiming === 'during') sends.push(sendLater(sendPoison));
  await scheduler.sleep(durationMs);
  environment.isDependencyDown = false;
  history.outage = { endedAt: scheduler.now, poisonTag: environment.poisonTag };

  if (random.chance(0.5)) sends.push(sendNewJob());
  await Promise.all([...sends, scheduler.sleep(3 * MINUTE_MS)]);
  environment.poisonTag = undefined;
}

/** Repeats the send under its key, each time in a new process, until it returns or has failed `maxAttempts` times. */
async function sendJob(environment: Environment, body: Body): Promise<void> {
  const maxAttempts = environment.plan.workload === 'outage' ? 10 : 2;
  const details = { kind: 'send', tag: body.tag, key: `job-${body.tag}` } as const;
  for (let attempt = 0; attempt < maxAttempts; attempt++) {
    const client = new ClientProcess(environment, { canCrash: true });
    const { outcome } = await recordCall(environment, client, details, (options) =>
      client.createConversation({ end: true }).send('Job', body, options),
    );
    if (outcome === 'returned') return;
  }
}
