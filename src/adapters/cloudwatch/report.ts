import type { BrokerEvent } from '../../ports/events.ts';

export const METRIC_NAMESPACE = 'Parley';

/** The CloudWatch metric that each event feeds, and the level it is logged at. */
export const metricsByEvent = {
  failed: { name: 'Failures', unit: 'Count', level: 'WARN' },
  quarantined: { name: 'Quarantined', unit: 'Count', level: 'ERROR' },
  set_aside: { name: 'SetAside', unit: 'Count', level: 'WARN' },
  activation_failed: { name: 'ActivationFailures', unit: 'Count', level: 'ERROR' },
  queue_age: { name: 'QueueAge', unit: 'Seconds', level: 'INFO' },
  peer_stuck: { name: 'PeerStuck', unit: 'Seconds', level: 'WARN' },
  conversation_lost: { name: 'LostConversations', unit: 'Count', level: 'ERROR' },
  sweep_completed: { name: 'Sweeps', unit: 'Count', level: 'INFO' },
  deferred: { name: 'Deferred', unit: 'Count', level: 'WARN' },
  error: { name: 'Errors', unit: 'Count', level: 'ERROR' },
} as const satisfies Record<Exclude<BrokerEvent['event'], 'timers_cancelled'>, unknown>;

/** One line of JSON that is both a structured log entry and a metric in CloudWatch's embedded format. */
export function formatLogLine(broker: string, event: BrokerEvent, now: number): string {
  // Cancelling a timeout is routine, so it is logged without the cost of a metric.
  if (event.event === 'timers_cancelled') return JSON.stringify({ level: 'INFO', broker, ...event });
  const { name, unit, level } = metricsByEvent[event.event];
  // Every set of dimension values is billed as a metric, so services and conversations are only logged.
  const dimensions = 'queue' in event ? [['broker'], ['broker', 'queue']] : [['broker']];
  // The alarm watches the broker-wide metric.
  if ('outsideSchedule' in event) dimensions.shift();
  return JSON.stringify({
    level,
    broker,
    ...event,
    [name]: 'seconds' in event ? event.seconds : 'count' in event ? event.count : 1,
    _aws: {
      Timestamp: now,
      CloudWatchMetrics: [
        { Namespace: METRIC_NAMESPACE, Dimensions: dimensions, Metrics: [{ Name: name, Unit: unit }] },
      ],
    },
  });
}

export function createLogReporter(broker: string): (event: BrokerEvent) => void {
  // Lambda wraps `console` output, and the embedded metric format requires a line that is only JSON.
  return (event) => process.stdout.write(`${formatLogLine(broker, event, Date.now())}\n`);
}
