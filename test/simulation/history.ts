import type { DeadLetterView } from '../../src/protocol/admin-api.ts';
import type { Action, Decision, ReceiveRequest } from '../../src/protocol/requests.ts';
import type { Batch, ConversationView, MessageStatus, TransactionResponse } from '../../src/protocol/responses.ts';
import type { Scheduler } from '../../test-support/simulated-aws/scheduler.ts';
import type { Tracer } from './tracer.ts';

/** An endpoint of a conversation: a service and its handle. */
export interface EndpointAddress {
  service: string;
  conversation: string;
}

/** One write to the API, with all of its attempts. Times are the scheduler's, without clock skew. */
export interface Call extends Decision {
  id: number;
  kind: 'transact' | 'commit' | 'rollback' | 'renew' | 'putState' | 'retry' | 'skip';
  service: string;
  actions: Action[];
  /** For `commit`, `rollback` and `renew`. */
  delivery?: Delivery;
  /** For `renew`, in seconds. */
  lockFor?: number;
  /** For `putState`. */
  group?: string;
  /** For `retry` and `skip`. */
  conversation?: string;
  /** The id of the user row that is written in the same transaction. */
  rowId?: string;
  /** The call is invalid on purpose, and must be rejected. */
  isForbidden?: boolean;
  startedAt: number;
  /** An upper bound on when it applied, if it did. */
  endedAt: number;
  /** `unknown` until a response, or later the model, resolves it. */
  outcome: 'applied' | 'rejected' | 'unknown';
  responses: TransactionResponse[];
  rejections: { code: string; startedAt: number; endedAt: number }[];
}

/** A batch that a reader received between `startedAt` and `endedAt`. */
export interface Delivery extends Batch {
  request: ReceiveRequest;
  startedAt: number;
  endedAt: number;
  calls: Call[];
}

/** The state that the API reports after the drain. */
export interface Audit {
  /** By `toEndpointKey`. Absent if the broker does not know the handle. */
  views: Map<string, ConversationView>;
  /** By the sender's `toEndpointKey`: the status of each sequence from 1. */
  statuses: Map<string, MessageStatus[]>;
  deadLetters: DeadLetterView[];
  states: { service: string; group: string; state: string }[];
  userRows: Set<string>;
}

export const toEndpointKey = ({ service, conversation }: EndpointAddress): string => `${service}/${conversation}`;

/** Every body contains a tag, a number that is unique within the run. */
export const parseTag = (body: string): number => Number(/"tag" : (\d+)/.exec(body)?.[1]);

/** The workload's calls, responses and deliveries. The model sees only this and the `Audit`. */
export class History {
  readonly calls: Call[] = [];
  readonly deliveries: Delivery[] = [];
  /** When the first sweep ran. Set only in a run with no harmful fault. */
  firstSweepAt: number | undefined;
  /** When the drain ended, before the remaining open conversations were closed. */
  drainedAt = Number.POSITIVE_INFINITY;
  tracer: Tracer | undefined;
  readonly #scheduler: Scheduler;
  #lastTime = 0;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** Strictly increasing, so that it orders events with the same scheduler time. */
  now(): number {
    this.#lastTime = Math.max(this.#scheduler.now, this.#lastTime + 0.001);
    return this.#lastTime;
  }

  recordCall(details: Pick<Call, 'kind' | 'service'> & Partial<Call>): Call {
    const call: Call = {
      id: this.calls.length,
      startedAt: this.now(),
      endedAt: Number.POSITIVE_INFINITY,
      outcome: 'unknown',
      actions: [],
      responses: [],
      rejections: [],
      ...details,
    };
    this.calls.push(call);
    this.tracer?.log('user', `call ${call.id}`, details);
    call.delivery?.calls.push(call);
    return call;
  }

  recordDelivery(batch: Batch, request: ReceiveRequest, startedAt: number): Delivery {
    const delivery: Delivery = { ...batch, request, startedAt, endedAt: this.now(), calls: [] };
    this.deliveries.push(delivery);
    this.tracer?.log('user', 'received', request, batch);
    return delivery;
  }
}
