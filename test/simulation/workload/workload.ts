import type { Broker } from '../../../src/broker/broker.ts';
import { isProblem } from '../../../src/protocol/errors.ts';
import type { TransactionResponse } from '../../../src/protocol/responses.ts';
import type { Random } from '../../../test-support/simulated-aws/random.ts';
import type { SimulatedDeployment } from '../deployment/deployment.ts';
import { type Call, type EndpointAddress, History, toEndpointKey } from '../history.ts';
import { assertInvariant } from '../model/violation.ts';
import type { Feature, Plan } from '../plan.ts';

export type BrokerCall = (broker: Broker) => Promise<unknown>;

/** The state that the senders, the readers and the operator share, and their methods for calling the broker. */
export class Workload {
  readonly plan: Plan;
  readonly deployment: SimulatedDeployment;
  readonly random: Random;
  readonly history: History;
  /** While true, the workload starts new work and fails on purpose. Afterwards it only completes existing work. */
  isFaultPhase = true;
  /** Endpoints that may exist, by `toEndpointKey`. */
  readonly endpoints = new Map<string, EndpointAddress>();
  /** Tags of the messages that no handler can process, and how a handler fails on each. */
  readonly poisonTags = new Map<number, 'throws' | 'crashes'>();
  #lastId = 0;

  constructor(plan: Plan, deployment: SimulatedDeployment) {
    this.plan = plan;
    this.deployment = deployment;
    this.random = deployment.faults.random;
    this.history = new History(deployment.faults.scheduler);
  }

  /** Whether to use a feature this time. */
  shouldUse(feature: Feature, probability: number): boolean {
    return this.isFaultPhase && this.plan.uses[feature] && this.random.chance(probability);
  }

  createId(): number {
    return ++this.#lastId;
  }

  addEndpoint({ service, conversation }: EndpointAddress): void {
    this.endpoints.set(toEndpointKey({ service, conversation }), { service, conversation });
  }

  sleep(ms: number): Promise<void> {
    return this.deployment.faults.scheduler.sleep(ms);
  }

  sleepRandomly(): Promise<void> {
    return this.sleep(this.plan.paceMs * this.random.logUniform(0.05, 3));
  }

  /** Retries `read` after transient errors. Returns undefined if it is rejected with `unknown_conversation`. */
  async callWithRetries<T>(read: (broker: Broker) => Promise<T>): Promise<T | undefined> {
    for (let attemptCount = 1; ; attemptCount++) {
      try {
        return await this.deployment.pickServer().execute(read);
      } catch (error) {
        if (isProblem(error, 'unknown_conversation')) return undefined;
        if (!isProblem(error, 'busy', 'unavailable')) throw error;
        assertInvariant(
          this.isFaultPhase || attemptCount < 200,
          'durability',
          `a read still fails after the fault phase: ${error.message}`,
        );
        await this.sleep(1000);
      }
    }
  }

  /**
   * Executes `call` and records its outcome. If `isRepeatable`, it is retried until it gets a response, and is
   * sometimes duplicated.
   */
  async executeCall(call: Call, attempt: BrokerCall, isRepeatable = false): Promise<void> {
    let unrejectedCount = 0;
    const attemptOnce = async (): Promise<boolean> => {
      const startedAt = this.history.now();
      unrejectedCount++;
      try {
        const response = await this.deployment.pickServer().execute(attempt);
        this.history.tracer?.log('user', `call ${call.id} ->`, response ?? 'ok');
        call.outcome = 'applied';
        call.endedAt = Math.min(call.endedAt, this.history.now());
        if (response) call.responses.push(response as TransactionResponse);
        return true;
      } catch (error) {
        if (!isProblem(error) || error.code === 'internal') throw error;
        this.history.tracer?.log('user', `call ${call.id} ->`, error.code, error.message);
        if (error.code === 'unavailable') return false;
        unrejectedCount--;
        call.rejections.push({ code: error.code, startedAt, endedAt: this.history.now() });
        return error.code !== 'busy';
      }
    };

    const duplicate =
      isRepeatable &&
      this.shouldUse('idempotencyKeys', 0.2) &&
      this.sleep(this.random.logUniform(1, 300)).then(attemptOnce);
    for (let backoffMs = 50; !(await attemptOnce()) && isRepeatable; backoffMs = Math.min(2 * backoffMs, 10_000))
      await this.sleep(backoffMs);
    await duplicate;
    if (unrejectedCount === 0) call.outcome = 'rejected';
  }
}

/** A Put of the user row `rowId`, on condition that it does not exist. */
export function buildUserWrites({ rowId }: Pick<Call, 'rowId'>) {
  const put = {
    TableName: 'Ledger',
    Item: { id: { S: rowId ?? '' } },
    ConditionExpression: 'attribute_not_exists(id)',
  };
  return rowId ? [{ Put: put }] : undefined;
}
