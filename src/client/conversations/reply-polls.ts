import { limits } from '../../protocol/limits.ts';
import { getPollIntervalMs } from '../../util/polling.ts';
import type { Channel } from '../calls/channel.ts';

/** A long poll ends this long before the caller's wait, so that its response arrives in time. */
const POLL_MARGIN_MS = 250;
/** With short polls, only this much of a wait is spent at the broker, at its start and at its end. */
const BROKER_WAIT_MS = 500;
/** A poll renews the reservation of its reply only if its `wait` is above 0. */
const SHORT_POLL_MS = 1;

/** Sleeps for the client-side part of the wait, if any, and returns the `wait` of the next poll in seconds. */
export async function prepareNextPoll(
  { runtime, usesShortPolls }: Channel,
  { startedAt, endsAt }: { startedAt: number; endsAt: number },
  signal: AbortSignal,
): Promise<number> {
  const [elapsedMs, remainingMs] = [runtime.now() - startedAt, endsAt - runtime.now()];
  const waitMs = remainingMs > 2 * POLL_MARGIN_MS ? remainingMs - POLL_MARGIN_MS : remainingMs;
  if (!usesShortPolls || waitMs <= BROKER_WAIT_MS) return toWaitSeconds(waitMs);
  if (elapsedMs < BROKER_WAIT_MS) return toWaitSeconds(BROKER_WAIT_MS - elapsedMs);
  await runtime.sleep(Math.min(getPollIntervalMs(elapsedMs), waitMs), signal);
  return toWaitSeconds(SHORT_POLL_MS);
}

const toWaitSeconds = (ms: number): number => Math.min(Math.max(Math.ceil(ms), 0) / 1000, limits.waitSeconds);
