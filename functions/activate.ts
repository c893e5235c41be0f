import { parseActivationMarkers, type StreamEvent } from '../src/adapters/dynamodb/stream-events.ts';
import { createBroker } from '../src/broker/broker.ts';
import { createAwsPorts } from '../src/hosts/aws/ports.ts';

const broker = createBroker(createAwsPorts());

export async function handler(event: StreamEvent): Promise<void> {
  await broker.activateQueues(parseActivationMarkers(event));
}
