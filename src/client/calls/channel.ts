import type { BrokerApi } from '../../protocol/broker-api.ts';
import { Deadline, parseDurationOption, type TimeoutOptions } from './deadline.ts';
import type { Runtime } from './runtime.ts';

/** What the typed calls of one connection share. The calls of `api` have no timeout of their own. */
export interface Channel {
  api: BrokerApi;
  runtime: Runtime;
  defaultTimeoutMs: number;
  /** A call that waits at the broker holds a Lambda execution, so the library waits between short polls instead. */
  usesShortPolls: boolean;
}

/**
 * `waitMs` is the intended duration of a long poll. It is added to the default timeout, but not to an explicit
 * `timeout`.
 */
export function startDeadline(channel: Channel, { timeout, signal }: TimeoutOptions = {}, waitMs = 0): Deadline {
  const timeoutMs = timeout === undefined ? waitMs + channel.defaultTimeoutMs : parseDurationOption('timeout', timeout);
  return new Deadline(channel.runtime, timeoutMs, signal);
}
