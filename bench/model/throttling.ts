import { catalogOf, contract, type Served, serve, service } from '../../src/index.ts';
import { isTransient } from '../../src/protocol/errors.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import {
  createAccessDeniedError,
  createServiceError,
  createStaleSocketError,
  createThrottleError,
} from '../../test-support/simulated-aws/lambda.ts';
import { SLOW_TRANSACTION_MS } from '../../test-support/simulated-aws/store.ts';
import { ModelledDeployment } from './deployment.ts';

export const faultKinds = [
  'account',
  'target',
  'accessDenied',
  'serviceError',
  'staleSocket',
  'slowTransaction',
  'storage',
] as const;

export interface Experiment {
  seed?: number;
  /** The account's concurrency quota. Default: none. */
  quota?: number;
  reader: 'push' | 'pull' | 'worker';
  queueCount: number;
  /** For each queue. Each has one message. */
  groupCount: number;
  /** For each queue: `maxReaders`, or a worker's `concurrency`. */
  readerCount: number;
  handlerMs: number;
  /** Messages are sent at this interval. Default: all before the readers start. */
  sendIntervalMs?: number;
  /** Default: `direct`. */
  sender?: 'direct' | 'library';
  /** Callers that keep a `request` open over HTTP, which never gets a reply. */
  waitingCallerCount?: number;
  /** It begins `delayMs` after the first delivery. */
  fault?: { kind: (typeof faultKinds)[number]; delayMs: number; durationMs: number };
}

export interface Observations {
  /** From the start of the readers until each message had been handled. Infinity if that took over 30 minutes. */
  drainMs: number;
  /** The longest time after the fault's end before a queue with undelivered messages had a delivery. */
  resumeMs: number | undefined;
  /** Failed attempts that were counted against a message. */
  failureCount: number;
  /** Handler runs that began while another ran for the same group. */
  overlapCount: number;
  /** Groups whose state does not show exactly one commit. */
  wrongStateCount: number;
  /** Sends that threw. Each is repeated with its key. */
  sendErrorCount: number;
  throttleCount: number;
}

const MAX_DRAIN_MS = 30 * 60_000;
/** By then a lock that was left to expire is free again, and its message committed. */
const LOCK_EXPIRY_WAIT_MS = 180_000;
/** Longer than a process caches the catalog. */
const CATALOG_CACHE_MS = 6000;

const jobs = contract('Jobs', { Job: { sentBy: 'initiator' } });
const sender = service('Sender', { initiates: [jobs] });
const defineTarget = (name: string) => service(name, { accepts: [jobs], targetGroups: 'named' });
const silent = defineTarget('Silent');

/** Delivers messages to healthy handlers while AWS throttles or fails. */
export function runExperiment(experiment: Experiment): Promise<Observations> {
  const aws = new ModelledDeployment(experiment.seed);
  return aws.run(() => new ExperimentRun(aws, experiment).observe());
}

class ExperimentRun {
  readonly #aws: ModelledDeployment;
  readonly #experiment: Experiment;
  readonly #queues;
  readonly #runningGroups = new Set<string>();
  readonly #counts = { failureCount: 0, overlapCount: 0, sendErrorCount: 0 };
  #areReadersStarted = false;
  #faultEndsAt: number | undefined;

  constructor(aws: ModelledDeployment, experiment: Experiment) {
    this.#aws = aws;
    this.#experiment = experiment;
    this.#queues = createIndexRange(experiment.queueCount).map((index) => ({
      definition: defineTarget(`Service${index}`),
      /** By group: when its handler first started. */
      startTimes: new Map<string, number>(),
    }));
    aws.onEvent = ({ event }) => {
      if (event === 'failed' || event === 'quarantined') this.#counts.failureCount++;
    };
  }

  async observe(): Promise<Observations> {
    const aws = this.#aws;
    const { sendIntervalMs, groupCount, quota = Infinity, waitingCallerCount = 0 } = this.#experiment;
    await aws.observer.admin.applyCatalog(
      catalogOf([sender, silent, ...this.#queues.map((queue) => queue.definition)]),
    );
    if (sendIntervalMs === undefined) await this.#sendAll();
    aws.lambda.quota = quota;
    for (const _ of createIndexRange(waitingCallerCount)) aws.scheduler.spawn(0, () => this.#keepWaiting());
    await aws.sleep(CATALOG_CACHE_MS);

    const startedAt = aws.now();
    await this.#startReaders();
    this.#areReadersStarted = true;
    aws.sweepEveryMinute();
    if (sendIntervalMs !== undefined) aws.scheduler.spawn(CATALOG_CACHE_MS, () => this.#sendAll());
    const isDrained = (): boolean => this.#queues.every(({ startTimes }) => startTimes.size === groupCount);
    while (!isDrained() && aws.now() < startedAt + MAX_DRAIN_MS) await aws.sleep(100);
    const drainMs = isDrained() ? aws.now() - startedAt : Infinity;

    await aws.sleep(Math.max((this.#faultEndsAt ?? 0) - aws.now(), 0) + LOCK_EXPIRY_WAIT_MS);
    const [resumeMs, wrongStateCount] = [this.#getResumeMs(), await this.#countWrongStates()];
    return { drainMs, resumeMs, wrongStateCount, ...this.#counts, throttleCount: aws.lambda.throttleCount };
  }

  async #sendAll(): Promise<void> {
    const aws = this.#aws;
    const { groupCount, sendIntervalMs, sender: interfaceName = 'direct' } = this.#experiment;
    const client = aws.createEnvironment(interfaceName).connect('sender').as(sender);
    const sends: Promise<void>[] = [];
    for (const group of createIndexRange(groupCount).map(String)) {
      for (const { definition } of this.#queues) {
        const options = { idempotencyKey: `${definition.name} ${group}` };
        const conversation = client.conversation(definition, jobs, { targetGroup: group });
        const send = (): Promise<void> =>
          conversation.send('Job', undefined, options).then(
            () => {},
            (error: unknown) => {
              if (!isTransient(error)) throw error;
              this.#counts.sendErrorCount++;
              return send();
            },
          );
        sends.push(send());
      }
      await aws.sleep(sendIntervalMs ?? 5);
    }
    await Promise.all(sends);
  }

  async #keepWaiting(): Promise<void> {
    const conversation = this.#aws.connectGateway().as(sender).conversation(silent, jobs, { targetGroup: 'any' });
    for (;;) {
      await conversation.request('Job').catch((error: Error) => {
        if (error.name !== 'NoReply' && !isTransient(error)) throw error;
      });
    }
  }

  async #startReaders(): Promise<void> {
    const aws = this.#aws;
    const { reader, readerCount } = this.#experiment;
    for (const { definition, startTimes } of this.#queues) {
      const handler = this.#createHandler(definition, startTimes);
      if (reader === 'worker')
        aws.scheduler.spawn(0, () => handler.work(aws.connectGateway(), { concurrency: readerCount }).done);
      else await aws.activate(definition.name, handler, { mode: reader, maxReaders: readerCount });
    }
  }

  #createHandler(definition: typeof silent, startTimes: Map<string, number>): Served {
    const aws = this.#aws;
    const handleJob = async (group: string): Promise<void> => {
      const key = `${definition.name} ${group}`;
      if (this.#runningGroups.has(key)) this.#counts.overlapCount++;
      if (!startTimes.has(group)) startTimes.set(group, aws.now());
      this.#scheduleFault();
      this.#runningGroups.add(key);
      await aws.sleep(this.#experiment.handlerMs);
      this.#runningGroups.delete(key);
    };
    const onError = (error: unknown): void => {
      if (!isTransient(error) && (error as { code?: string }).code !== 'lock_lost') aws.scheduler.fail(error);
    };
    return serve(
      definition,
      {
        async Job(_, ctx) {
          await handleJob(ctx.group);
          ctx.state = Number(ctx.state ?? 0) + 1;
        },
      },
      { connect: () => aws.connectGateway(), onError },
    );
  }

  #scheduleFault(): void {
    const aws = this.#aws;
    const { fault } = this.#experiment;
    if (!fault || !this.#areReadersStarted || this.#faultEndsAt !== undefined) return;
    const { kind, delayMs, durationMs } = fault;
    const startsAt = aws.now() + delayMs;
    const endsAt = startsAt + durationMs;
    this.#faultEndsAt = endsAt + (kind === 'slowTransaction' ? SLOW_TRANSACTION_MS : 0);
    const isActive = (): boolean => aws.now() >= startsAt && aws.now() < endsAt;
    aws.lambda.getFault = (functionName) => {
      if (!isActive()) return undefined;
      const isTarget = functionName === 'handler';
      if (kind === 'account' || (kind === 'target' && isTarget)) return createThrottleError();
      if (kind === 'accessDenied' && isTarget) return createAccessDeniedError();
      if (kind === 'staleSocket' && isTarget) return createStaleSocketError();
      return kind === 'serviceError' && (!isTarget || aws.random.chance(0.5)) ? createServiceError() : undefined;
    };
    aws.getResponseFault = () => (kind === 'serviceError' && isActive() ? createServiceError() : undefined);
    const rates = { storage: { throttle: 1 }, slowTransaction: { slowTransaction: 1 } }[kind as string] ?? {};
    const setRates = (value: object) => (): void => {
      aws.faults.rates = value;
    };
    aws.scheduler.schedule(delayMs, setRates(rates));
    aws.scheduler.schedule(delayMs + durationMs, setRates({}));
  }

  #getResumeMs(): number | undefined {
    const endsAt = this.#faultEndsAt ?? Infinity;
    const delays = this.#queues.flatMap(({ startTimes }) => {
      const laterTimes = Array.from(startTimes.values()).filter((time) => time >= endsAt);
      return laterTimes.length > 0 ? [Math.min(...laterTimes) - endsAt] : [];
    });
    return delays.length > 0 ? Math.max(...delays) : undefined;
  }

  async #countWrongStates(): Promise<number> {
    const reads = this.#queues.flatMap(({ definition }) =>
      createIndexRange(this.#experiment.groupCount).map((group) =>
        this.#aws.observer.queue(definition).state(String(group)),
      ),
    );
    return (await Promise.all(reads)).filter((state) => state !== 1).length;
  }
}
