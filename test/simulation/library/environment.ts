import type { Random } from '../../../test-support/simulated-aws/random.ts';
import type { Scheduler } from '../../../test-support/simulated-aws/scheduler.ts';
import { createSimulationFixture, type SimulationFixture } from '../fixture.ts';
import { History } from './history.ts';
import type { ClientFault, Feature, Plan } from './plan.ts';
import { defineServices, type Services } from './services.ts';

/** The state that the callers, the workers and the network of one run share. */
export class Environment {
  readonly plan: Plan;
  readonly random: Random;
  readonly history = new History();
  readonly fixture: SimulationFixture;
  readonly scheduler: Scheduler;
  readonly services: Services;
  /** While true, faults are injected, handlers fail on purpose and workers are replaced. */
  isUnderLoad = false;
  isDependencyDown = false;
  /** The tag of a job whose handler always throws. */
  poisonTag: number | undefined;
  #lastId = 0;

  constructor(plan: Plan, random: Random, trace: boolean) {
    this.plan = plan;
    this.random = random;
    this.fixture = createSimulationFixture(plan, random, {
      trace,
      onEvent: (event) => this.history.events.push(event),
    });
    this.scheduler = this.fixture.deployment.faults.scheduler;
    this.services = defineServices(plan);
  }

  createId(): number {
    return ++this.#lastId;
  }

  shouldUse(feature: Feature, probability: number): boolean {
    return this.isUnderLoad && this.plan.uses[feature] && this.random.chance(probability);
  }

  shouldInject(fault: ClientFault): boolean {
    if (!this.isUnderLoad || !this.random.chance(this.plan.clientRates[fault] ?? 0)) return false;
    this.fixture.countEvent(fault);
    return true;
  }

  /** Sleeps for about `factor` times the plan's interval between two actions. */
  sleepRandomly(factor = 1): Promise<void> {
    return this.scheduler.sleep(factor * this.plan.paceMs * this.random.logUniform(0.05, 3));
  }
}
