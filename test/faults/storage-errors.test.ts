import { describe, expect, test, vi } from 'vitest';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { createBroker } from '../../src/broker/broker.ts';
import { StaleReadError } from '../../src/core/transaction/unit-of-work.ts';
import { getErrorMessage } from '../../src/protocol/errors.ts';
import { sleep } from '../../src/util/sleep.ts';
import { clerk, counter, openConversation, serveCounter } from '../../test-support/counter-fixture.ts';
import { CONNECTION_KINDS, getEvents, startTestKit } from '../../test-support/test-kit.ts';
import { overrideStore } from '../../test-support/wrap-ports.ts';

const LARGE_TEXT = 'x'.repeat(100_000);

/** A kit whose retries do not wait. */
function startKitWithoutBackoff(replacePorts = (_ports) => ({})) {
  const wrapPorts = (ports) => ({
    ...ports,
    sleep: (ms, signal) => sleep(signal ? ms : 0, signal),
    ...replacePorts(ports),
  });
  return startTestKit({ services: [counter, clerk], wrapPorts });
}

const getErrors = (kit) => getEvents(kit, 'error');
const createSdkError = (name, message, httpStatusCode) =>
  Object.assign(new Error(message), { name, $metadata: { httpStatusCode } });

describe.each(CONNECTION_KINDS)('%s', (_, connectTo) => {
  test.each([
    ['denied access', createSdkError('AccessDenied', 'not authorized to perform: s3:PutObject', 403)],
    ['a full disk', Object.assign(new Error('ENOSPC: no space left on device'), { code: 'ENOSPC' })],
  ])('%s in the body store is not retried, and reaches the caller and the log', async (_name, cause) => {
    const put = vi.fn(() => Promise.reject(cause));
    const kit = await startKitWithoutBackoff(({ blobs }) => ({ blobs: { ...blobs, put } }));
    const expected = { code: 'storage_failed', transient: false, mayHaveApplied: false };
    const error = await openConversation(connectTo(kit))
      .send('Text', LARGE_TEXT)
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ ...expected, message: expect.stringContaining(cause.message) });
    expect(put).toHaveBeenCalledTimes(1);
    expect(getErrors(kit)).toMatchObject([{ error: expect.stringContaining(cause.message) }]);
  });

  /** The real DynamoDB adapter, on a client that fails each call named `commandName`. */
  async function startFailingKit(commandName: string, error: Error) {
    const send = vi.fn(() => Promise.reject(error));
    const failing = createDynamoStore({ send }, { conversations: 'C', queues: 'Q', catalog: 'K' });
    let isFailing = false;
    const kit = await startKitWithoutBackoff(({ store }) => ({
      store: overrideStore(store, {
        [commandName]: (...args) => (isFailing ? failing : store)[commandName](...args),
      }),
    }));
    await kit.queue(counter).state('g');
    isFailing = true;
    return { kit, send };
  }

  test('a throttled read is tried 8 times in all', async () => {
    const { kit, send } = await startFailingKit('get', createSdkError('ThrottlingException', 'Rate exceeded', 400));
    const expected = { code: 'busy', transient: true, message: expect.stringContaining('Rate exceeded') };
    await expect(connectTo(kit).queue(counter).state('g')).rejects.toMatchObject(expected);
    expect(send).toHaveBeenCalledTimes(8);
  });

  test('a throttled write is tried 16 times in all', async () => {
    const { kit, send } = await startFailingKit(
      'transact',
      createSdkError('ThrottlingException', 'Rate exceeded', 400),
    );
    await expect(openConversation(connectTo(kit)).send('Add', { n: 1 })).rejects.toMatchObject({
      code: 'busy',
      mayHaveApplied: false,
    });
    expect(send).toHaveBeenCalledTimes(16);
  });

  test("a database whose disk is full is named in the caller's error and in the log", async () => {
    const { kit, send } = await startFailingKit('transact', createSdkError('InternalServerError', 'disk is full', 500));
    const expected = { code: 'unavailable', mayHaveApplied: true, message: expect.stringContaining('disk is full') };
    await expect(openConversation(connectTo(kit)).send('Add', { n: 1 })).rejects.toMatchObject(expected);
    expect(getErrors(kit)).toMatchObject([{ error: expect.stringContaining('disk is full') }]);
    expect(send).toHaveBeenCalledTimes(8);
  });
});

describe('a large body that is missing from the body store', () => {
  async function createMissingBlobFixture() {
    const missing = new Set();
    const kit = await startKitWithoutBackoff(({ blobs }) => ({
      blobs: { ...blobs, get: (id) => (missing.has(id) ? Promise.resolve(undefined) : blobs.get(id)) },
    }));
    // Another process sends it, so that it is not in the reader's cache.
    const put = (id, text) => missing.add(id) && kit.ports.blobs.put(id, text);
    const { api } = createBroker({ ...kit.ports, blobs: { ...kit.ports.blobs, put } });
    const messages = [
      { type: 'Text', body: JSON.stringify(LARGE_TEXT) },
      { type: 'Note', body: '1' },
    ];
    await api.transact('Clerk', {
      actions: [{ begin: { to: 'Counter', conversation: 'c', targetGroup: 'g', messages } }],
    });
    await api.transact('Clerk', {
      actions: [{ send: { conversation: 'c', messages: [{ type: 'Add', body: '{"n":2}' }] } }],
    });
    await openConversation(kit).send('Add', { n: 1 });
    const handledTypes = [];
    const recordType = ({ type }) => handledTypes.push(type);
    const drain = () => serveCounter({ Text: recordType, Note: recordType }).drain(kit.connection);
    await drain();
    const { conversation } = (await kit.admin.inspect('Clerk', 'c')).far;
    return { kit, missing, handledTypes, drain, conversation };
  }

  test('blocks only its conversation, is reported, and is named by why', async () => {
    const { kit, conversation } = await createMissingBlobFixture();
    expect(await kit.queue(counter).state('g')).toEqual({ n: 1 });
    expect(getErrors(kit)).toMatchObject([{ error: expect.stringContaining('body of message 1 is missing') }]);
    expect((await kit.admin.why('Counter')).findings).toMatchObject([
      { conversation, sentence: expect.stringContaining('missing from the body store') },
    ]);
    expect((await kit.admin.peek('Counter')).messages).toMatchObject([
      { type: 'Text', status: 'quarantined', body: 'null' },
      { type: 'Note' },
      { type: 'Add' },
    ]);
  });

  test('can be skipped, which notifies the sender of each message in the blob', async () => {
    const { kit, handledTypes, drain, conversation } = await createMissingBlobFixture();
    await kit.admin.skip('Counter', conversation);
    await drain();
    expect([handledTypes, await kit.queue(counter).state('g')]).toEqual([[], { n: 3 }]);
    const { messages } = await kit.api.receive('Clerk', { conversation: 'c', max: 10 });
    expect(messages.map(({ body }) => JSON.parse(body))).toEqual([
      { about: 1, reason: 'skipped', type: 'Text', body: null },
      { about: 2, reason: 'skipped', type: 'Note', body: null },
    ]);
    await expect(kit.admin.resend('Counter', conversation, { sequence: 1 })).rejects.toThrow('cannot be resent');
  });

  test('is delivered once it has been restored', async () => {
    const { kit, missing, handledTypes, drain, conversation } = await createMissingBlobFixture();
    missing.clear();
    await kit.admin.retry('Counter', conversation);
    await drain();
    expect(handledTypes).toEqual(['Text', 'Note']);
  });
});

test('an inconsistent read is logged as text', () => {
  expect(getErrorMessage(new StaleReadError())).toBe('The records changed while they were read.');
});

test('set_aside events of two services that use one handle are not merged', async () => {
  const kit = await startKitWithoutBackoff();
  await kit.admin.applyCatalog({ queues: { desk: {} }, services: { A: { queue: 'desk' }, B: { queue: 'desk' } } });
  for (const service of ['A', 'B']) {
    const begin = { to: 'Counter', conversation: 'c', group: 'g', targetGroup: 'g', lifetime: 1 };
    await kit.api.transact(service, { actions: [{ begin }] });
  }
  await kit.advance('2s');
  const { lock, messages } = await kit.api.receive('desk', { max: 2 });
  await kit.api.commit('desk', { lock, unhandled: messages.map(({ id }) => id) });
  const events = getEvents(kit, 'set_aside');
  expect(events.map(({ service, count }) => [service, count]).sort()).toEqual([
    ['A', 1],
    ['B', 1],
  ]);
});
