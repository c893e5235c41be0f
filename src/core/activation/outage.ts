import { isSystemMessageType } from '../../protocol/system-messages.ts';
import type { FailingType, Monitor } from '../records/activation-types.ts';
import { refs } from '../records/keys.ts';
import type { DeliveryFailure, DeliverySuccess, UnitOfWork } from '../transaction/unit-of-work.ts';

// Distinguishes an outage from a poison message. In an outage every message of a type fails. A message is poison if it
// fails after another of its type has succeeded, so the monitor records the first success after a failure.

const MAX_FAILING_TYPES = 8;
/** Bounds the monitor's writes on a queue where failures and successes alternate. */
const MIN_FAILURE_RECORD_INTERVAL_MS = 10_000;

export function hasSucceededSince(
  unitOfWork: UnitOfWork,
  queue: string,
  type: string | undefined,
  time: number,
): boolean {
  const failing = unitOfWork
    .getUnchecked(refs.monitor(queue))
    ?.failingTypes?.find((candidate) => candidate.type === (type ?? ''));
  return (failing?.succeededAt ?? -1) >= time;
}

export function recordTypeFailure(monitor: Monitor, { type = '' }: DeliveryFailure, now: number): void {
  const types = monitor.failingTypes ?? [];
  const previous = types.find((candidate) => candidate.type === type);
  if (previous && (previous.awaitingSuccess || now < previous.failedAt + MIN_FAILURE_RECORD_INTERVAL_MS)) return;
  const otherTypes = types.filter((candidate) => candidate !== previous).slice(1 - MAX_FAILING_TYPES);
  monitor.failingTypes = [...otherTypes, { ...previous, type, failedAt: now, awaitingSuccess: true }];
}

/** The types for which this commit is the first success since a failure. */
export function findRecoveredTypes(
  failingTypes: FailingType[] = [],
  { types, lockedAt }: DeliverySuccess,
): FailingType[] {
  const matches = (type: string): boolean =>
    type === '' ? types.values().some((succeededType) => !isSystemMessageType(succeededType)) : types.has(type);
  // A batch that was locked before `failedAt` does not show that the target works after it.
  return failingTypes.filter(
    ({ type, awaitingSuccess, failedAt }) => awaitingSuccess && lockedAt >= failedAt && matches(type),
  );
}

/** Returns whether it recorded anything. */
export function recordTypeSuccess(monitor: Monitor, success: DeliverySuccess): boolean {
  const recovered = findRecoveredTypes(monitor.failingTypes, success);
  for (const failing of recovered) {
    failing.succeededAt = success.lockedAt;
    failing.awaitingSuccess = undefined;
  }
  return recovered.length > 0;
}
