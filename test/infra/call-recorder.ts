// Runs the broker's functions on one embedded database and a stopped clock, and records each function's AWS calls.
// Nothing runs unless the test runs it, so no race determines which function makes a call.

import { createTables } from '../../src/adapters/dynamodb/create-tables.ts';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { createBroker } from '../../src/broker/broker.ts';
import { createDeployer } from '../../src/broker/deploy/deployer.ts';
import { createEngineClient, startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import type { ReaderStart } from '../../src/ports/invoker.ts';
import type { BrokerOptions } from '../../src/ports/ports.ts';
import { getDynamoPermissions } from './policies.ts';

const TABLE_NAMES = { conversations: 'Conversations', queues: 'Queues', catalog: 'Catalog' };

/** `startsReaders` returns whether the function `caller` has the courier function's name in its environment. */
export async function startCallRecorder(startsReaders: (caller: string) => boolean) {
  const engine = await startEngine();
  const client = createEngineClient(engine.url);
  await createTables(client, TABLE_NAMES);
  const blobs = new Map<string, string>();
  const recorder = {
    now: Date.parse('2030-01-01T00:00:00Z'),
    calls: [] as { caller: string; action: string; name: string; arnSuffix: string }[],
    /** The requested invocations of the courier function. */
    readerStarts: [] as ReaderStart[],
    /** The response of every activation target. */
    targetResponse: {} as object,
    errors: [] as object[],
    stop: () => engine.stop(),
    createColdBroker,
  };

  /** Models a new process of the function `caller`, so that no read is served from a cache. */
  function createColdBroker(caller) {
    const recordCall = (action, name, arnSuffix = '') => void recorder.calls.push({ caller, action, name, arnSuffix });
    const recordS3Call = (action, operation) => async (id, text?) => {
      recordCall(action, 'Bodies', `/${id}`);
      // S3 reports a missing key only to a caller that may list the bucket.
      if (action === 's3:GetObject') recordCall('s3:ListBucket', 'Bodies');
      return operation(id, text);
    };
    const send: any = (command) => {
      const operation = command.constructor.name.replace(/Command$/, '');
      for (const { action, name, arnSuffix } of getDynamoPermissions(operation, command.input))
        recordCall(action, name, arnSuffix);
      return client.send(command);
    };
    const ports: BrokerOptions = {
      name: 'Here',
      store: createDynamoStore({ send }, TABLE_NAMES),
      blobs: {
        put: recordS3Call('s3:PutObject', (id, text) => void blobs.set(id, text)),
        get: recordS3Call('s3:GetObject', (id) => blobs.get(id)),
        delete: recordS3Call('s3:DeleteObject', (id) => void blobs.delete(id)),
      },
      invoker: {
        async startReader(start) {
          recordCall('lambda:InvokeFunction', 'courier');
          recorder.readerStarts.push(start);
        },
        invokeTarget: async () => ({ response: JSON.stringify(recorder.targetResponse) }),
      },
      scheduleEvent: async () => recordCall('sqs:SendMessage', 'Wakes'),
      now: () => recorder.now,
      sleep: async () => {},
      report: (event) =>
        void (['error', 'deferred'].includes(event.event) && recorder.errors.push({ caller, ...event })),
      startsReaders: startsReaders(caller),
      lingerMs: 0,
    };
    return { ...createBroker(ports), deployer: createDeployer(ports) };
  }
  return recorder;
}
