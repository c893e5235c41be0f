import { beforeAll, describe, expect, test } from 'vitest';
import { encodeItem, encodeKey } from '../../src/adapters/dynamodb/items.ts';
import { refs } from '../../src/core/records/keys.ts';
import { FORMAT } from '../../src/core/records/types.ts';
import { getCopyName, STOPPED_FUNCTIONS } from '../../src/hosts/aws/restore/names.ts';
import { startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { AwsError, type Call } from './mock-aws.ts';
import { createScenario, RESERVED_CONCURRENCY } from './scenario.ts';

let engineUrl: string;
beforeAll(async () => {
  const engine = await startEngine();
  engineUrl = engine.url;
  return () => engine.stop();
});

type Scenario = Awaited<ReturnType<typeof createScenario>>;

const isWrite = ({ action }: Call): boolean => /:(Put|Delete|BatchWrite|Restore)/.test(action);
const isDataWrite = (call: Call): boolean =>
  isWrite(call) && /^dynamodb:.*Item$/.test(call.action) && !call.name.endsWith('Catalog');
const isStopped = ({ aws }: Scenario): boolean =>
  STOPPED_FUNCTIONS.every((name) => aws.concurrency.get(`Broker-${name}`) === 0);

function denyAccess(): never {
  throw new AwsError('AccessDeniedException', 'Access denied.');
}

/** Runs the command until the first call of `action`, which fails. */
async function interruptAt({ aws, runRestore }: Scenario, action: string) {
  aws.beforeCall = (call) => call.action === action && denyAccess();
  const result = await runRestore();
  aws.beforeCall = () => {};
  expect(result.exitCode).toBe(1);
  return result;
}

test('it restores across pages, partial batches and throttling, once running invocations have finished', async () => {
  const scenario = await createScenario(engineUrl, 30);
  const { aws, clock, tables } = scenario;
  aws.batchCapacity = 7;
  const throttledActions = new Set(['dynamodb:BatchWriteItem', 'dynamodb:Scan']);
  let stoppedAt = Infinity;
  const violations: Call[] = [];
  aws.beforeCall = (call) => {
    if (isStopped(scenario)) stoppedAt = Math.min(stoppedAt, clock.now);
    if (isDataWrite(call) && !(isStopped(scenario) && clock.now >= stoppedAt + 900_000)) violations.push(call);
    if (throttledActions.delete(call.action)) throw new AwsError('ProvisionedThroughputExceededException');
  };

  expect(await scenario.runRestore()).toMatchObject({
    exitCode: 0,
    output: expect.stringContaining('The epoch is now'),
  });
  expect([violations, throttledActions.size]).toEqual([[], 0]);
  expect(aws.calls.filter(({ name }) => name.startsWith(`${tables.catalog}-restore`))).toEqual([]);
  expect((await scenario.createColdBroker().admin.catalog()).services).toHaveProperty('Added');
  await scenario.expectRestored();
});

test('the new epoch exceeds the previous one, even if that is ahead of the clock', async () => {
  const { aws, tables, runRestore } = await createScenario(engineUrl);
  const epoch = Date.now() + 86_400_000;
  const Item = encodeItem({
    key: refs.identity.key,
    version: 'later',
    format: FORMAT,
    data: JSON.stringify({ epoch }),
  });
  await aws.callEngine('PutItem', { TableName: tables.queues, Item });
  expect((await runRestore()).output).toContain(`The epoch is now ${epoch + 1}.`);
});

test('a lost catalog needs --with-catalog, which restores it', async () => {
  const scenario = await createScenario(engineUrl);
  await scenario.aws.callEngine('DeleteItem', {
    TableName: scenario.tables.catalog,
    Key: encodeKey(refs.definitions.key),
  });
  expect(await scenario.runRestore()).toMatchObject({ exitCode: 1, output: expect.stringContaining('--with-catalog') });
  expect(await scenario.runRestore(['--yes', '--with-catalog'])).toMatchObject({ exitCode: 0 });
  expect(Object.keys((await scenario.createColdBroker().admin.catalog()).services)).toEqual(['Shop', 'Stock']);
  await scenario.expectRestored();
});

test('--broker selects one of several brokers', async () => {
  const scenario = await createScenario(engineUrl);
  scenario.aws.brokerIds = ['Other', 'Broker'];
  expect(await scenario.runRestore(['--yes', '--broker', 'Broker'])).toMatchObject({ exitCode: 0 });
  expect(scenario.aws.calls.filter(({ name }) => name.startsWith('Other'))).toEqual([]);
  await scenario.expectRestored();
});

describe('an interrupted restore', () => {
  test('is resumed after each kind of write, and no function can run while the tables are inconsistent', async () => {
    const scenario = await createScenario(engineUrl);
    const { aws, runRestore, readTables } = scenario;
    const [conversations, queues] = await readTables();
    // Each run stops after one more write than the last, counted for each action and resource.
    const interruptionCounts = new Map<string, number>();
    let runCount = 0;
    for (; ; runCount++) {
      const writeCounts = new Map<string, number>();
      let isInterrupted = false;
      aws.beforeCall = () => isInterrupted && denyAccess();
      aws.afterCall = (call) => {
        if (!isWrite(call)) return;
        const id = `${call.action} ${call.name}`;
        writeCounts.set(id, (writeCounts.get(id) ?? 0) + 1);
        if (writeCounts.get(id) <= (interruptionCounts.get(id) ?? 0)) return;
        interruptionCounts.set(id, writeCounts.get(id));
        isInterrupted = true;
        denyAccess();
      };
      const { exitCode } = await runRestore();
      const tables = await readTables();
      const isRepaired = JSON.stringify(tables[1]).includes(refs.identity.key.partition);
      if (!isStopped(scenario) && !isRepaired) expect(tables.slice(0, 2)).toEqual([conversations, queues]);
      // The last write deletes the checkpoint, so a further run would be a new restore.
      if (exitCode === 0 || interruptionCounts.has(`dynamodb:DeleteItem ${scenario.tables.catalog}`)) break;
    }
    expect(runCount).toBeGreaterThan(20);
    await scenario.expectRestored();
  });

  test('does not overwrite what the broker accepted after its functions started', async () => {
    const scenario = await createScenario(engineUrl);
    await interruptAt(scenario, 'dynamodb:DeleteTable');
    await scenario.beginConversation('accepted', '1');
    expect(await scenario.runRestore()).toMatchObject({ exitCode: 0 });
    expect(await scenario.createColdBroker().api.status('Shop', 'accepted', 1)).toMatchObject({ status: 'queued' });
    expect(scenario.aws.copies.size).toBe(0);
  });

  test('can be cancelled if Lambda rejects the call that stops a function', async () => {
    const scenario = await createScenario(engineUrl);
    const { aws, runRestore, readTables } = scenario;
    const before = await readTables();
    aws.beforeCall = ({ action, name }) => {
      if (action !== 'lambda:PutFunctionConcurrency' || name !== 'Broker-clock') return;
      throw new AwsError('InvalidParameterValueException', 'UnreservedConcurrentExecution below its minimum value.');
    };
    expect((await runRestore()).output).toMatch(/minimum value.*No table was overwritten.*--cancel/);
    expect(await runRestore(['--cancel'])).toMatchObject({ exitCode: 0 });
    expect([await readTables(), aws.concurrency, aws.copies.size]).toEqual([before, RESERVED_CONCURRENCY, 0]);
  });

  test('is not reported as cancelled before it has begun, or after it has finished', async () => {
    const { runRestore, expectRestored } = await createScenario(engineUrl);
    const expected = { exitCode: 1, output: expect.stringContaining('No restore is in progress') };
    expect(await runRestore(['--cancel'])).toMatchObject(expected);
    expect(await runRestore()).toMatchObject({ exitCode: 0 });
    expect(await runRestore(['--cancel'])).toMatchObject(expected);
    await expectRestored();
  });

  test('cannot be cancelled once it overwrites, but can be redirected to another time', async () => {
    const scenario = await createScenario(engineUrl);
    const { aws, clock, runRestore } = scenario;
    await aws.takeSnapshot();
    const wrongTime = ['--yes', '--to', new Date(clock.now).toISOString()];
    await scenario.beginConversation('late-extra', '1');
    clock.now += 600_000;
    await interruptAt({ ...scenario, runRestore: () => runRestore(wrongTime) }, 'dynamodb:BatchWriteItem');
    expect(await runRestore(['--cancel'])).toMatchObject({
      exitCode: 1,
      output: expect.stringContaining('cannot be cancelled'),
    });
    expect(isStopped(scenario)).toBe(true);
    expect(await runRestore()).toMatchObject({ exitCode: 0 });
    await scenario.expectRestored();
  });

  test('stops when another run takes it over', async () => {
    const scenario = await createScenario(engineUrl);
    const { aws, runRestore } = scenario;
    aws.beforeCall = async ({ action }) => {
      if (action !== 'dynamodb:Scan') return;
      aws.beforeCall = ({ action: laterAction }) => laterAction === 'dynamodb:DeleteTable' && denyAccess();
      await runRestore();
      await scenario.beginConversation('accepted', '1');
    };
    expect((await runRestore()).output).toContain('has taken over');
    expect(await scenario.createColdBroker().api.status('Shop', 'accepted', 1)).toMatchObject({ status: 'queued' });
  });
});

test.each([
  [
    'a direct client writes',
    (scenario: Scenario) => scenario.beginConversation('late-direct', '1'),
    'Something wrote to',
  ],
  ['a function is started', ({ aws }: Scenario) => aws.concurrency.delete('Broker-send'), 'Broker-send was changed'],
])('if %s during the copy, the restore fails and can be repeated', async (_, interfere, expectedMessage) => {
  const scenario = await createScenario(engineUrl);
  const { aws, tables, runRestore } = scenario;
  aws.beforeCall = async ({ action, name }) => {
    if (action !== 'dynamodb:BatchWriteItem' || name !== tables.queues) return;
    aws.beforeCall = () => {};
    await interfere(scenario);
  };
  expect(await runRestore()).toMatchObject({ exitCode: 1, output: expect.stringContaining(expectedMessage) });
  expect(isStopped(scenario)).toBe(true);
  expect(await runRestore()).toMatchObject({ exitCode: 0 });
  await scenario.expectRestored();
});

test('bad input and a declined confirmation change nothing', async () => {
  const { aws, tables, clock, time, runRestore } = await createScenario(engineUrl);
  async function expectRejection(args: string[], expectedMessage: string | RegExp): Promise<void> {
    expect(await runRestore(['--yes', ...args])).toEqual({
      exitCode: 1,
      output: expect.stringMatching(expectedMessage),
    });
  }
  await expectRejection(['--stack', 'Missing'], 'There is no stack "Missing" in us-east-1');
  for (const text of ['yesterday', '2027-01-08T14:30:00', '2027-02-30T14:30:00Z']) {
    await expectRejection(['--to', text], 'Expected a time with seconds and a UTC offset');
  }
  for (const ageMs of [60_000, 36 * 86_400_000]) {
    await expectRejection(
      ['--to', new Date(clock.now - ageMs).toISOString()],
      /outside the recovery period.*Set --to between/,
    );
  }
  expect(await runRestore([])).toMatchObject({ exitCode: 2, output: expect.stringContaining('Add --yes') });
  expect(await runRestore([], { prompt: async () => 'n' })).toMatchObject({ exitCode: 2 });

  const copyName = getCopyName(tables.queues, new Date(time));
  for (const [source, offsetSeconds] of [
    [tables.conversations, 0],
    ['OtherBrokerQueues', 0],
    [tables.queues, 60],
  ] as const) {
    aws.copies.set(copyName, { source, time: Date.parse(time) / 1000 + offsetSeconds, readyAt: 0 });
    await expectRejection([], `is a copy of .*${source}`);
  }
  aws.brokerIds = ['Broker', 'Other'];
  for (const args of [[], ['--broker', 'Missing']])
    await expectRejection(args, 'Set --broker to one of .*: Broker, Other');
  aws.brokerIds = [];
  await expectRejection([], 'has no broker');
  aws.stackStatus = 'UPDATE_IN_PROGRESS';
  await expectRejection([], 'has the status UPDATE_IN_PROGRESS');
  expect(aws.calls.filter(isWrite)).toEqual([]);
});
