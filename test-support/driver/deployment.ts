import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { Signer } from '../../src/http/client/transport.ts';
import type { BrokerEvent } from '../../src/ports/events.ts';
import type { AdminApi } from '../../src/protocol/admin-api.ts';
import type { BrokerApi } from '../../src/protocol/broker-api.ts';
import type { Duration } from '../../src/protocol/duration.ts';
import type { Action } from '../../src/protocol/requests.ts';

/** The client interfaces of one broker. */
export interface BrokerAccess {
  api: BrokerApi;
  admin: AdminApi;
  /** The API's base URL, with no trailing slash. Set only when `api` uses HTTP. */
  url?: string;
  /** Signs raw requests to `url`. Set only behind API Gateway. */
  sign?: Signer;
  /** Delays a request while too many are in flight. Set only when Lambda's concurrency quota is low. */
  limitRequest?<T>(send: () => Promise<T>): Promise<T>;
  /** The broker's DynamoDB, in which a case can create its own tables. Set only for direct access. */
  dynamodb?: DynamoDBClient;
  /** This broker's name in the other broker's `peers`. Set only when there are two brokers. */
  peerName?: string;
}

/** The brokers and the clock that one case runs against. */
export interface Deployment {
  /** Hosts the service that begins conversations. */
  initiatorBroker: BrokerAccess;
  /** Hosts the service that accepts them. With one broker, it is the same object as `initiatorBroker`. */
  targetBroker: BrokerAccess;
  /** The function name to activate for each mode. */
  activationTargets: { push: string; pull: string };
  /** The events that the brokers have reported. Set only with a fake clock. */
  events?: readonly BrokerEvent[];
  /** The broker's time, in epoch ms. */
  now(): number;
  /** Advances a fake clock and runs the work that becomes due. With a real clock, it sleeps. */
  advanceTime(duration: Duration): Promise<void>;
  close(): Promise<void>;
}

/** The part of `TestContext` that its services and endpoints use. */
export interface DriverContext
  extends Pick<Deployment, 'initiatorBroker' | 'targetBroker' | 'activationTargets' | 'advanceTime'> {
  usesFakeClock: boolean;
  timeoutMs: number;
  createUniqueName(prefix: string): string;
  addContractNames(actions: Action[]): Action[];
  waitUntil<T>(assertion: () => Promise<T>): Promise<T>;
}

/** A fake clock moves only in `advanceTime`. */
export type ClockKind = 'fake' | 'real';

/** One way of running Parley. Its flags select the cases to register before any deployment is opened. */
export interface ConformanceTarget {
  name: string;
  /** With a real clock, cases run concurrently. */
  clock: ClockKind;
  access: 'http' | 'direct';
  brokers: 1 | 2;
  /** The target broker cannot call the initiator broker, which polls it instead (`collect: true`). */
  pollsPeer?: boolean;
  /** The base names of the case files to register. Default: all. */
  caseFiles?: string[];
  /** Called once per case. Cases use unique names, so with a real clock they can share one deployment. */
  open(): Promise<Deployment>;
}
