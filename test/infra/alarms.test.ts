import { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { beforeAll, expect, test, vi } from 'vitest';
import { SimulatedRegion } from '../../bench/model/region.ts';
import { Broker, type BrokerProps } from '../../infra/index.ts';
import { formatLogLine } from '../../src/adapters/cloudwatch/report.ts';
import { createBroker } from '../../src/broker/broker.ts';
import { StoreError } from '../../src/ports/store.ts';
import { type Datapoint, getFiringAlarms, parseEmbeddedMetrics } from './alarm-evaluator.ts';
import { readTemplates, type TemplateReader } from './policies.ts';
import { createSharedOutputDirectory, createTestApp } from './synthesis.ts';
import { disableTemplateValidation } from './template-validation.ts';

const MINUTE_MS = 60_000;

// The handler creates its broker on import, so each test replaces what the two factories return.
const current = vi.hoisted(() => ({ broker: undefined, report: undefined }));
vi.mock('../../src/hosts/aws/ports.ts', () => ({
  createAwsPorts: () => ({ report: (event) => current.report(event) }),
}));
vi.mock('../../src/broker/broker.ts', async (importOriginal) => {
  const original = await importOriginal<typeof import('../../src/broker/broker.ts')>();
  const createBroker = (options) =>
    options.store ? original.createBroker(options) : { runSweep: () => current.broker.runSweep() };
  return { createBroker };
});
const { handler } = await import('../../functions/clock.ts');

disableTemplateValidation();
const outdir = createSharedOutputDirectory();
const variants: Record<string, BrokerProps> = {
  Http: {},
  Rest: { api: 'rest' },
  Detailed: { alarms: { throttles: false, functionThrottles: true, tableThrottles: true, crashes: true } },
};
let readers: Record<string, TemplateReader>;

beforeAll(() => {
  const app = createTestApp(outdir);
  const brokers = Object.entries(variants).map(
    ([name, props]) => new Broker(new Stack(app, name), 'Broker', { name, ...props }),
  );
  readers = Object.fromEntries(
    brokers.map((broker) => [broker.name, readTemplates([Template.fromStack(Stack.of(broker)).toJSON()])]),
  );
});

async function createScenario(name = 'Http') {
  const region = new SimulatedRegion();
  const reader = readers[name];
  const datapoints: Datapoint[] = [];
  const faults = { storeError: undefined as Error | undefined };
  const now = () => Math.floor(region.now());
  const report = (event) => datapoints.push(...parseEmbeddedMetrics(formatLogLine(name, event, now())));
  const store = new Proxy(region.store, {
    get:
      (target, method) =>
      (...args) =>
        faults.storeError ? Promise.reject(faults.storeError) : target[method](...args),
  });
  const { blobs, sleep, random } = region;
  const broker = createBroker({ store, blobs, now, sleep, random: random.next, report, scheduleEvent: async () => {} });
  Object.assign(current, { broker, report });

  const runSweep = () => handler({} as never).catch(() => {});
  /** Calls `onMinute` at the start of each minute, as the schedule does. */
  const runMinutes = (minuteCount: number, onMinute: () => unknown = runSweep) =>
    region.run(async () => {
      for (let minute = 0; minute < minuteCount; minute++) await Promise.all([onMinute(), sleep(MINUTE_MS)]);
    });
  const emitMetric = (namespace: string, metricName: string, ...dimensionSets: Record<string, string>[]) => {
    for (const dimensions of dimensionSets) {
      datapoints.push({ namespace, name: metricName, dimensions, timestamp: now() + 1, value: 1 });
    }
  };
  const getRef = (type: string, id: string) => `<${reader.getResource(type, id).id}>`;
  /** Lambda publishes each metric by function, and across all functions. */
  const emitLambdaMetric = (metricName: string, functionName: string) =>
    emitMetric(
      'AWS/Lambda',
      metricName,
      {},
      { FunctionName: getRef('AWS::Lambda::Function', `Functions${functionName}F`) },
    );

  await region.run(() => broker.admin.applyCatalog({ services: { Sender: {}, Receiver: { contracts: ['DEFAULT'] } } }));
  await runMinutes(5);
  const listFiringAlarms = () => getFiringAlarms(reader, datapoints, now());
  return {
    region,
    broker,
    faults,
    datapoints,
    runSweep,
    runMinutes,
    emitMetric,
    emitLambdaMetric,
    getRef,
    listFiringAlarms,
  };
}

test('an idle broker raises no alarm, and publishes one custom metric', async () => {
  const { datapoints, listFiringAlarms } = await createScenario();
  expect(listFiringAlarms()).toEqual([]);
  expect(datapoints).toMatchObject(Array(5).fill({ name: 'Sweeps', dimensions: { broker: 'Http' }, value: 1 }));
});

test('a sweep that is no longer invoked raises an alarm within 6 minutes, which clears when it resumes', async () => {
  const { runMinutes, listFiringAlarms } = await createScenario();
  await runMinutes(2, () => {});
  expect(listFiringAlarms()).toEqual([]);
  await runMinutes(3, () => {});
  expect(listFiringAlarms()).toEqual(['Sweep']);
  await runMinutes(1);
  expect(listFiringAlarms()).toEqual([]);
});

test.each([
  ['throws', () => Promise.reject(new Error('Out of memory'))],
  ['never returns', () => new Promise(() => {})],
])('a sweep that starts and %s sends no heartbeat', async (_, sweep) => {
  const { runMinutes, runSweep, listFiringAlarms } = await createScenario();
  current.broker = { runSweep: vi.fn(sweep) };
  await runMinutes(6, () => void runSweep());
  expect(current.broker.runSweep).toHaveBeenCalledTimes(6);
  expect(listFiringAlarms()).toEqual(['Sweep']);
});

test('DynamoDB throttling that outlasts the retries raises a default alarm', async () => {
  const { faults, runMinutes, listFiringAlarms } = await createScenario();
  faults.storeError = new StoreError('busy', 'Throughput exceeds the current capacity of your table or index.');
  await runMinutes(1);
  expect(listFiringAlarms()).toContain('Errors');
});

test.each(['has no reader', 'is paused'])('a backlog on a queue that %s raises the age alarm', async (state) => {
  const { region, broker, runMinutes, listFiringAlarms } = await createScenario();
  await region.run(async () => {
    if (state === 'is paused') await broker.admin.pause('Receiver');
    await broker.api.transact('Sender', { actions: [{ begin: { to: 'Receiver', messages: [{ body: '1' }] } }] });
  });
  await runMinutes(14);
  expect(listFiringAlarms()).toEqual([]);
  await runMinutes(3);
  expect(listFiringAlarms()).toEqual(['Age']);
});

test.each([
  ['Http', ['Throttles']],
  ['Detailed', ['courierThrottles']],
])('in %s, three minutes of Lambda throttles raise %j, and two do not', async (name, expected) => {
  const { runMinutes, runSweep, emitLambdaMetric, listFiringAlarms } = await createScenario(name);
  const throttleCourier = () => Promise.all([emitLambdaMetric('Throttles', 'courier'), runSweep()]);
  await runMinutes(2, throttleCourier);
  expect(listFiringAlarms()).toEqual([]);
  await runMinutes(1, throttleCourier);
  expect(listFiringAlarms()).toEqual(expected);
});

test('an exhausted concurrency quota, under which no broker code runs, raises three alarms', async () => {
  const { runMinutes, emitMetric, emitLambdaMetric, getRef, listFiringAlarms } = await createScenario();
  await runMinutes(6, () => {
    for (const name of ['send', 'clock']) emitLambdaMetric('Throttles', name);
    emitMetric('AWS/ApiGateway', '5xx', { ApiId: getRef('AWS::ApiGatewayV2::Api', '') });
  });
  expect(listFiringAlarms()).toEqual(['Gateway', 'Sweep', 'Throttles']);
});

test("a REST API's 5xx raises the gateway alarm, and another API's does not", async () => {
  const { runMinutes, emitMetric, listFiringAlarms } = await createScenario('Rest');
  emitMetric('AWS/ApiGateway', '5XXError', { ApiName: 'Another' });
  await runMinutes(1);
  expect(listFiringAlarms()).toEqual([]);
  emitMetric('AWS/ApiGateway', '5XXError', { ApiName: 'Rest' }, { ApiName: 'Rest', Stage: 'live' });
  await runMinutes(1);
  expect(listFiringAlarms()).toEqual(['Gateway']);
});

test('the optional alarms name a throttled index and a crashed function', async () => {
  const { runMinutes, runSweep, emitMetric, emitLambdaMetric, getRef, listFiringAlarms } =
    await createScenario('Detailed');
  const dimensions = { TableName: getRef('AWS::DynamoDB::Table', 'Queues'), GlobalSecondaryIndexName: 'due' };
  emitLambdaMetric('Errors', 'activate');
  await runMinutes(3, () => Promise.all([emitMetric('AWS/DynamoDB', 'WriteThrottleEvents', dimensions), runSweep()]));
  expect(listFiringAlarms()).toEqual(['activateCrashes', 'queuesDueWriteThrottles']);
});
