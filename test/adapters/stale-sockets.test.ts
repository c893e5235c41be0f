// Lambda drops a frozen function's connections, and the function sees no close: its next request is reset.

import { expect, onTestFinished, test, vi } from 'vitest';
import { createDynamoClient } from '../../src/adapters/dynamodb/client.ts';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { createLambdaInvoker } from '../../src/adapters/lambda/invoker.ts';
import { createS3BlobStore } from '../../src/adapters/s3/blob-store.ts';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import { createLocalConfig, startScriptedServer } from './scripted-server.ts';

const POOL_SIZE = 16;

const clientFactories = {
  "a target's invocation"(url) {
    const invoker = createLambdaInvoker('courier', createLocalConfig(url));
    return async () => expect(await invoker.invokeTarget('fn', '{}', 10_000)).toHaveProperty('response');
  },
  "a reader's start"(url) {
    const invoker = createLambdaInvoker('courier', createLocalConfig(url));
    return () => invoker.startReader({ queue: 'q', slot: 0, token: 't', groups: [] });
  },
  DynamoDB(url) {
    const store = createDynamoStore(createDynamoClient(createLocalConfig(url)), {
      conversations: 'C',
      queues: 'Q',
      catalog: 'K',
    });
    return () => store.get([{ table: 'queues', partition: 'p', sort: 's' }]);
  },
  S3(url) {
    const blobs = createS3BlobStore('bucket', createLocalConfig(url));
    return () => blobs.get('id');
  },
  'the HTTP client'(url) {
    const { api } = createHttpClient({ url, retries: 0 });
    return () => api.rollback('q', { lock: 'l' });
  },
};

test.each(Object.keys(clientFactories))('%s reuses connections, but none from before a freeze', async (name) => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const openSockets = new Set();
  let droppedSockets = new Set();
  let resetCount = 0;
  const { url } = await startScriptedServer((response, _body, { socket }) => {
    openSockets.add(socket);
    if (!droppedSockets.has(socket)) return response.setHeader('keep-alive', 'timeout=600').end('{}');
    resetCount++;
    socket.resetAndDestroy();
  });
  const call = clientFactories[name](url);

  await Promise.all(Array.from({ length: POOL_SIZE }, call));
  await new Promise(setImmediate);
  const socketCount = openSockets.size;
  vi.setSystemTime(Date.now() + 3000);
  await call();
  expect(openSockets.size).toBe(socketCount);

  droppedSockets = new Set(openSockets);
  vi.setSystemTime(Date.now() + 60_000);
  await call();
  await Promise.all(Array.from({ length: POOL_SIZE }, call));
  expect(resetCount).toBe(0);
});
