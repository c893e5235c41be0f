import { CreateTableCommand, ScanCommand } from '@aws-sdk/client-dynamodb';
import { connect, serve, service } from 'parley-broker';
import { afterEach, describe, expect, test, vi } from 'vitest';
import {
  buildAddMessages,
  counter,
  counterContract,
  getFailedEvents,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { createIndexRange } from '../../test-support/ranges.ts';

afterEach(() => vi.unstubAllEnvs());
const buildPullEvent = (groups = [], timeoutSeconds = 60) => ({ queue: 'Counter', groups, timeoutSeconds });

describe('a worker', () => {
  test('that is stopped finishes its handler, and releases the rest of the batch with no failure counted', async () => {
    const kit = await startCounterKit();
    const conversation = openConversation(kit);
    await conversation.sendAll(buildAddMessages(1, 2, 3));
    const [handlerStarted, handlerReleased] = [Promise.withResolvers(), Promise.withResolvers()];
    const worker = serveCounter({ Add: () => [handlerStarted.resolve(), handlerReleased.promise][1] }).work(
      connect({ url: kit.url }),
    );
    await handlerStarted.promise;
    const stopped = worker.stop();
    handlerReleased.resolve();
    await stopped;

    expect((await conversation.status(1)).status).toBe('processed');
    expect(await kit.api.receive('Counter', { max: 10 })).toMatchObject({
      attempt: 1,
      messages: [{ sequence: 2 }, { sequence: 3 }],
    });
  });

  test('on one group reads no other', async () => {
    const kit = await startCounterKit();
    const otherConversation = openConversation(kit, { targetGroup: 'other' });
    await otherConversation.send('Add', { n: 1 });
    const worker = serveCounter().work(kit.connection, { group: 'g' });
    expect((await openConversation(kit).request('Ask', { n: 7 })).body).toEqual({ n: 7 });
    await worker.stop();
    expect((await otherConversation.status(1)).status).toBe('queued');
  });

  test('handles up to `concurrency` groups in parallel', async () => {
    const kit = await startCounterKit();
    for (const n of createIndexRange(3)) await openConversation(kit, { targetGroup: `g${n}` }).send('Add', { n });
    const allStarted = Promise.withResolvers();
    const activeGroups = new Set();
    const Add = (_, ctx) => (activeGroups.add(ctx.group).size === 3 ? allStarted.resolve() : allStarted.promise);
    const worker = serveCounter({ Add }).work(kit.connection, { concurrency: 3 });
    await allStarted.promise;
    await worker.stop();
    expect([...activeGroups].sort()).toEqual(['g0', 'g1', 'g2']);
  });

  test('whose lock expires in mid-batch commits nothing, and nothing applies twice', async () => {
    const kit = await startCounterKit();
    await openConversation(kit).sendAll(buildAddMessages(1, 2, 4));
    let stalled = false;
    const served = serveCounter({
      async Add({ body }, ctx) {
        ctx.state.n += body.n;
        if (body.n !== 2 || stalled) return;
        stalled = true;
        await kit.advance('2m');
      },
    });
    await served.drain(kit.connection);
    await kit.advance('1m');
    await served.drain(kit.connection);
    expect(served.errors).toMatchObject([{ code: 'lock_lost' }]);
    expect(await kit.queue(counter).state('g')).toEqual({ n: 7 });
  });

  test('handles no more of a batch once a renewal shows that its lock is lost', async () => {
    const kit = await startCounterKit();
    await openConversation(kit).sendAll(buildAddMessages(1, 2, 3));
    const renewalRejected = Promise.withResolvers();
    const api = {
      receive: vi.fn().mockImplementationOnce(kit.api.receive),
      commit: kit.api.commit,
      renew: (...args) =>
        kit.api.renew(...args).catch((error) => {
          setImmediate(renewalRejected.resolve);
          throw error;
        }),
    };
    const Add = vi.fn(() => kit.advance('1m').then(() => renewalRejected.promise));
    await serveCounter({ Add }).drain({ api }, { lockFor: 1 });
    expect(Add).toHaveBeenCalledTimes(1);
  });

  test('reads every queue of its service', async () => {
    const kit = await startCounterKit();
    const split = service('Split', { accepts: [{ contract: counterContract, queue: 'second' }] });
    await kit.admin.applyCatalog({ queues: { second: {} }, services: { Split: { contracts: split.acceptances } } });
    const conversation = kit.as(counter).conversation(split, counterContract);
    await conversation.send('Add', { n: 1 });
    await serve(split, { Add() {} }).drain(kit.connection);
    expect((await conversation.status(1)).status).toBe('processed');
  });

  test('stops with the cause when its queue does not exist', async () => {
    const kit = await startCounterKit();
    const worker = serveCounter().work(kit.connection, { queue: 'Countr', concurrency: 2 });
    await expect(worker.done).rejects.toMatchObject({ code: 'unknown_queue' });
  });
});

describe('a pull target', () => {
  test("connects from its environment, and receives the event's groups before the others", async () => {
    const kit = await startCounterKit();
    for (const targetGroup of ['a', 'b', 'c']) await openConversation(kit, { targetGroup }).send('Add', { n: 1 });
    vi.stubEnv('PARLEY_URL', kit.url);
    const groups = [];
    await serveCounter({ Add: (_, ctx) => groups.push(ctx.group) })(buildPullEvent(['c', 'empty', 'b']));
    expect(groups).toEqual(['c', 'b', 'a']);
  });

  test('that starts with no time left takes no lock', async () => {
    const kit = await startCounterKit();
    const conversation = openConversation(kit);
    await conversation.send('Add', { n: 1 });
    await serveCounter({}, { connect: () => kit.connection })(buildPullEvent(['g'], 0));
    expect((await conversation.status(1)).status).toBe('queued');
  });

  test('stops in mid-batch near its timeout, with no failure', async () => {
    const kit = await startCounterKit();
    const conversation = openConversation(kit);
    await conversation.sendAll(buildAddMessages(1, 2, 3));
    const getRealTime = performance.now.bind(performance);
    const skipFiveMinutes = () => vi.spyOn(performance, 'now').mockImplementation(() => getRealTime() + 300_000);
    await serveCounter({ Add: skipFiveMinutes }).pull(kit.connection, buildPullEvent(['g'], 600));
    vi.restoreAllMocks();
    expect([(await conversation.status(1)).status, (await conversation.status(2)).status]).toEqual([
      'processed',
      'queued',
    ]);
    expect(getFailedEvents(kit)).toEqual([]);
  });
});

describe('user writes', () => {
  async function createLedgerTable(kit) {
    await kit.dynamodb.send(
      new CreateTableCommand({
        TableName: 'Ledger',
        KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
        AttributeDefinitions: [{ AttributeName: 'id', AttributeType: 'N' }],
        BillingMode: 'PAY_PER_REQUEST',
      }),
    );
    return async () =>
      (await kit.dynamodb.send(new ScanCommand({ TableName: 'Ledger' }))).Items.map(({ id }) => id.N).sort();
  }
  const buildLedgerInsert = (id) => ({
    Put: { TableName: 'Ledger', Item: { id: { N: `${id}` } }, ConditionExpression: 'attribute_not_exists(id)' },
  });

  test('commit with the batch, and a rejected one stops only its own message', async () => {
    const Add = ({ body }, ctx) => [ctx.state.n++, ctx.write(buildLedgerInsert(body.n))];
    const kit = await startCounterKit(serveCounter({ Add }, { activation: { mode: 'pull' } }));
    const listLedgerIds = await createLedgerTable(kit);
    await openConversation(kit).sendAll(buildAddMessages(1, 2, 1, 3));
    await kit.advance('5s');
    expect(await listLedgerIds()).toEqual(['1', '2']);
    expect(await kit.queue(counter).state('g')).toEqual({ n: 2 });
  });

  test('join a send under direct access, and a rejected one sends nothing', async () => {
    const kit = await startCounterKit();
    const listLedgerIds = await createLedgerTable(kit);
    const conversation = openConversation(kit);
    await conversation.send('Add', { n: 1 }, { writes: [buildLedgerInsert(1)] });
    await expect(conversation.send('Add', { n: 1 }, { writes: [buildLedgerInsert(1)] })).rejects.toMatchObject({
      code: 'write_refused',
    });
    expect([await listLedgerIds(), (await conversation.describe()).sent]).toEqual([['1'], 1]);
  });

  test('are rejected over HTTP rather than dropped', async () => {
    const kit = await startCounterKit();
    const sending = openConversation(connect({ url: kit.url })).send(
      'Add',
      { n: 1 },
      { writes: [buildLedgerInsert(1)] },
    );
    await expect(sending).rejects.toThrow('parley-broker/direct');
  });
});
