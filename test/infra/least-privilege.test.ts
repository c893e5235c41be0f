import { Stack } from 'aws-cdk-lib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { functionNames } from '../../infra/functions/assets.ts';
import { Broker } from '../../infra/index.ts';
import { refs } from '../../src/core/records/keys.ts';
import { environmentVariables } from '../../src/hosts/aws/settings.ts';
import { startCallRecorder } from './call-recorder.ts';
import { addUserFunction } from './full-app.ts';
import { formatPermissions, isAllowedByGrant, listLambdaServiceCalls, readTemplates } from './policies.ts';
import { createSharedOutputDirectory, createTestApp } from './synthesis.ts';
import { disableTemplateValidation } from './template-validation.ts';

disableTemplateValidation();

const outdir = createSharedOutputDirectory();
const app = createTestApp(outdir);
const stack = new Stack(app, 'Stack');
new Broker(stack, 'Broker').grantDirect(addUserFunction(stack, 'direct'));
const reader = readTemplates(app.synth().stacks.map(({ template }) => template));

const getFunction = (caller) => reader.getResource('AWS::Lambda::Function', caller);
const RESOURCE_TYPES = { dynamodb: 'DynamoDB::Table', s3: 'S3::Bucket', sqs: 'SQS::Queue', lambda: 'Lambda::Function' };
// The courier function gets its own name from the Lambda runtime.
const recorder = await startCallRecorder(
  (caller) =>
    caller === 'courier' || environmentVariables.courier in getFunction(caller).Properties.Environment.Variables,
);
afterAll(recorder.stop);
const { createColdBroker } = recorder;

const MINUTE_MS = 60_000;
/** Too large for a record. */
const LARGE_BODY = JSON.stringify('x'.repeat(60_000));
const getNearFutureTime = () => new Date(recorder.now + 10_000).toISOString();
const buildBeginAction = (conversation, to, message = {}) => ({
  begin: { conversation, to, messages: [{ body: '1', ...message }] },
});
const transactAs = (caller, ...actions) => createColdBroker(caller).api.transact('Shop', { actions });
/** Advances the clock until the slots of readers that never started have expired, and discards their start requests. */
function advancePastSlotExpiry() {
  recorder.now += 2 * MINUTE_MS;
  recorder.readerStarts.length = 0;
}

async function installCatalog() {
  const defaultServices = ['Shop', 'Depot', 'Pushed', 'Other', 'Streamed'].map((name) => [
    name,
    { contracts: ['DEFAULT'] },
  ]);
  const document = {
    // The schema makes the catalog too large for a record as well.
    contracts: { Brief: { Any: { sentBy: 'any', expiresAfter: '10s', schema: { description: LARGE_BODY } } } },
    services: { ...Object.fromEntries(defaultServices), Stale: { contracts: ['Brief'] } },
    queues: { Depot: { retention: '1h' } },
    peers: { Remote: {} },
  };
  await createColdBroker('installer').deployer.deployCatalog({ id: 'catalog', document, isUntracked: false });
  for (const queue of ['Pushed', 'Streamed']) {
    await createColdBroker('installer').deployer.createActivation(
      { owner: queue, queue },
      { target: 'target', maxReaders: 8 },
    );
  }
  // Adding or removing a schedule also writes the queue's monitor.
  for (const schedule of [{ cron: '0 2 * * *' }, undefined]) {
    await createColdBroker('installer').deployer.updateActivation(
      { owner: 'Other', queue: 'Other' },
      { target: 'target', schedule },
    );
  }
  await createColdBroker('installer').deployer.deleteActivation({ owner: 'Shop', queue: 'Shop' });
  await createColdBroker('admin').admin.applyCatalog({ contracts: { More: { Any: { sentBy: 'any' } } } });
}

/** Sends a large body, starts a reader, sets a timer and queries a message's status. */
async function sendAs(caller) {
  await transactAs(caller, buildBeginAction(`${caller}-large`, 'Depot', { body: LARGE_BODY }));
  await transactAs(caller, buildBeginAction(`${caller}-small`, 'Pushed'));
  await transactAs(caller, { timer: { conversation: `${caller}-small`, name: 'soon', at: getNearFutureTime() } });
  await createColdBroker(caller).api.status('Shop', `${caller}-large`, 1);
}

const buildSendAndTimerActions = (conversation) => [
  { send: { conversation, messages: [{ body: LARGE_BODY }] } },
  { timer: { conversation, name: 'soon', at: getNearFutureTime() } },
];

async function receiveAndCommitAs(caller) {
  const { api } = createColdBroker(caller);
  const { lock, messages } = await api.receive('Depot', {});
  const actions = [...buildSendAndTimerActions(messages[0].conversation), buildBeginAction(`${caller}-on`, 'Pushed')];
  await api.commit('Depot', { lock, actions });
}

async function dispatchBatch() {
  await transactAs('send', buildBeginAction('dispatched', 'Other'));
  const start = recorder.readerStarts.at(-1);
  recorder.targetResponse = {
    actions: [
      ...buildSendAndTimerActions(start.batch.messages[0].conversation),
      buildBeginAction('courier-on', 'Pushed'),
    ],
  };
  await createColdBroker('courier').runReader(start, recorder.now + 15 * MINUTE_MS);
}

async function activateFromStream() {
  await transactAs('send', buildBeginAction('streamed', 'Streamed', { body: LARGE_BODY }));
  const [{ group }] = (await createColdBroker('admin').admin.groups('Streamed')).groups;
  await createColdBroker('activate').activateQueues([
    { queue: 'Streamed', key: refs.group({ queue: 'Streamed', group }).key },
  ]);
}

/** Rolls back a batch with an error, and returns the handle of its conversation, which is now in backoff. */
async function failBatch() {
  await transactAs('send', buildBeginAction('failing', 'Depot', { body: LARGE_BODY }));
  const { api } = createColdBroker('receive');
  const { lock, messages } = await api.receive('Depot', {});
  await api.rollback('Depot', { lock, error: 'Simulated failure.' });
  return messages[0].conversation;
}

async function runAdminOperations(conversation) {
  const { admin } = createColdBroker('admin');
  await admin.catalog();
  await admin.queues();
  await admin.peers();
  for (const method of ['queue', 'groups', 'blocked', 'peek', 'setAside', 'why']) await admin[method]('Depot');
  const { cursor } = await admin.activity('Depot');
  advancePastSlotExpiry();
  await admin.activity('Depot', { cursor });
  for (const method of ['pause', 'resume', 'wake', 'watch']) await admin[method]('Pushed');
  for (const method of ['inspect', 'history', 'retry', 'end']) await admin[method]('Depot', conversation);
  await admin.retryAll('Depot');
  await admin.erase('Depot', conversation, { force: true });
}

/** Sweeps after a large message has expired, blobs were released, a peer was restored and messages have no reader. */
async function runSweeps() {
  await transactAs('send', buildBeginAction('expiring', 'Stale', { body: LARGE_BODY }));
  for (const epoch of [1, 2])
    await createColdBroker('receive').peerApi.post('Remote', { to: 'Here', epoch, sentAt: recorder.now, parcels: [] });
  for (let sweepCount = 0; sweepCount < 3; sweepCount++) {
    advancePastSlotExpiry();
    await createColdBroker('clock').runSweep();
  }
}

/** A closed conversation with a dead letter outlives its status retention, so the scheduler queries for its blobs. */
async function reviewClosedConversation() {
  await transactAs('send', { begin: { conversation: 'closed', to: 'Shop', messages: [{ body: '1' }], end: true } });
  const { api } = createColdBroker('receive');
  for (let batch = await api.receive('Shop', { max: 9 }); batch; batch = await api.receive('Shop', { max: 9 })) {
    const unhandled = batch.messages.filter(({ sequence }) => sequence).map(({ id }) => id);
    const ends = batch.messages.filter(({ type }) => type === 'parley.End');
    const actions = ends.map(({ conversation }) => ({ end: { conversation } }));
    await api.commit('Shop', { lock: batch.lock, unhandled, actions });
  }
  recorder.now += 31 * 24 * 60 * MINUTE_MS;
  await createColdBroker('clock').runSweep();
}

beforeAll(async () => {
  await installCatalog();
  await sendAs('send');
  await receiveAndCommitAs('receive');
  await sendAs('direct');
  await receiveAndCommitAs('direct');
  await dispatchBatch();
  await activateFromStream();
  await runAdminOperations(await failBatch());
  await runSweeps();
  await reviewClosedConversation();
  expect(recorder.errors).toEqual([]);
});

/**
 * Actions that count as used if an alternative is. The store selects the operation by the number of keys, and a
 * transaction function by the records that it reads.
 */
const ALTERNATIVE_ACTIONS = {
  'dynamodb:GetItem': ['dynamodb:BatchGetItem'],
  'dynamodb:BatchGetItem': ['dynamodb:GetItem'],
  'dynamodb:DeleteItem': ['dynamodb:PutItem'],
  'dynamodb:ConditionCheckItem': ['dynamodb:PutItem'],
  'dynamodb:BatchWriteItem': ['dynamodb:PutItem'],
};

describe.each([...functionNames, 'direct'])('%s', (caller) => {
  const fn = getFunction(caller);
  const grants = reader.listGrants(reader.getRoleId(fn));
  const listCalls = () =>
    recorder.calls
      .filter((call) => call.caller === caller)
      .map(({ action, name, arnSuffix }) => {
        const { id } = reader.getResource(`AWS::${RESOURCE_TYPES[action.split(':')[0]]}`, name);
        return { action, resource: `<${id}.Arn>${arnSuffix}` };
      });

  test('is allowed every call that it makes', () => {
    expect(
      formatPermissions(listCalls().filter((call) => !grants.some((grant) => isAllowedByGrant(grant, call)))),
    ).toEqual([]);
  });

  test('uses everything that it is granted', () => {
    const calls = [...listCalls(), ...(caller === 'direct' ? [] : listLambdaServiceCalls(reader, fn))];
    const isUsed = (grant) => calls.some((call) => isAllowedByGrant(grant, call));
    const unused = grants.filter(
      (grant) => !isUsed(grant) && !ALTERNATIVE_ACTIONS[grant.action]?.some((action) => isUsed({ ...grant, action })),
    );
    // Only a deploy reads the catalog's asset, which the stack tests cover.
    expect(formatPermissions(unused)).toEqual(
      caller === 'installer' ? [expect.stringMatching(/^s3:GetObject .*cdk-.*\.json$/)] : [],
    );
  });
});
