import type { ScheduledEvent, SQSEvent } from 'aws-lambda';
import pMap from 'p-map';
import { createBroker } from '../src/broker/broker.ts';
import { sweepWithHeartbeat } from '../src/hosts/aws/heartbeat.ts';
import { createAwsPorts } from '../src/hosts/aws/ports.ts';
import { formatError } from '../src/protocol/errors.ts';

const ports = createAwsPorts();
const broker = createBroker(ports);

/** An SQS event carries scheduled events. The EventBridge rule, which fires once a minute, triggers the sweep. */
export async function handler(event: SQSEvent | ScheduledEvent): Promise<void> {
  if (!('Records' in event)) return sweepWithHeartbeat(broker, ports.report);
  await pMap(new Set(event.Records.map(({ body }) => body)), handleDelayMessage);
}

/** A failure is reported and not rethrown to SQS, since the next sweep runs before SQS would redeliver the message. */
async function handleDelayMessage(body: string): Promise<void> {
  try {
    await broker.handleScheduledEvent(JSON.parse(body));
  } catch (error) {
    ports.report?.({ event: 'error', during: 'wake', error: formatError(error) });
  }
}
