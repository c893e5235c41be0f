// Covers what only the deployed stacks have: the stream, SQS, S3, the custom resource handler and both kinds of API.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { connect } from 'parley-broker';
import { describe, expect, inject, test } from 'vitest';
import { runBoxOffice } from '../../examples/box-office/run.ts';
import { installCatalog } from '../../localstack/deploy.ts';
import { credentials, region } from '../../localstack/environment.ts';

const { endpoint, url, outputs, recorderUrl } = inject('stacks');
const connection = connect({ url, credentials });
const { api, admin } = connection;

async function beginConversation(to, body, client = api) {
  const { results } = await client.transact('Caller', { actions: [{ begin: { to, messages: [{ body }] } }] });
  return results[0].conversation;
}

async function receiveNextMessage(conversation, queue = 'Caller') {
  const receiveBatch = () => api.receive(queue, { conversation, wait: 20 });
  const batch = (await receiveBatch()) ?? (await receiveBatch());
  if (!batch) throw new Error(`No message arrived on conversation ${conversation} of queue ${queue} within 40 s.`);
  await api.commit(queue, { lock: batch.lock });
  return batch.messages[0];
}

test.each(['/openapi.json', '/services/Caller/conversations/c', '/queues/Caller/state?group=g', '/admin/catalog'])(
  'the gateway rejects an unsigned request for %s',
  async (path) => expect((await fetch(url + path)).status).toBe(403),
);

test('the installer has applied the catalog and registered each target', async () => {
  expect((await admin.catalog()).queues).toMatchObject({
    Inventory: {
      targetGroups: 'existing',
      activation: { target: expect.stringMatching(/function:.*Inventory/), maxReaders: 8 },
    },
    Settlement: { activation: { schedule: { timezone: 'Europe/London' } } },
  });
});

test('a send activates the Inventory function through the stream, and its reply is received', async () => {
  await api.putState('Inventory', 'gala', { state: '{"left":10}' });
  // A small send would invoke the courier function directly, without the stream.
  const messages = [{ body: JSON.stringify({ seats: 4, note: 'x'.repeat(5000) }) }];
  const { results } = await api.transact('BoxOffice', {
    actions: [{ begin: { to: 'Inventory', targetGroup: 'gala', messages } }],
  });
  expect(await receiveNextMessage(results[0].conversation, 'BoxOffice')).toMatchObject({
    type: 'SeatsGranted',
    body: '{"from":1,"count":4}',
  });

  const calls = await (await fetch(`${recorderUrl}/calls`)).json();
  const invoked = calls
    .filter(({ action }) => action === 'lambda:InvokeFunction')
    .map((call) => `${call.caller} ${call.name}`);
  expect(invoked).toContainEqual(expect.stringMatching(/activate.* .*courier/));
  expect(invoked).toContainEqual(expect.stringMatching(/courier.* .*Inventory/));
});

test('the box office sells every seat once, through the HTTP API', async () => {
  expect(await runBoxOffice(connection, { offices: 10, seats: 60, log() {} })).toMatchObject({ sold: 60 });
});

describe.each(['HttpEcho', 'DirectEcho'])('%s, in pull mode', (serviceName) => {
  test('is activated and receives its own batch', async () => {
    expect(await receiveNextMessage(await beginConversation(serviceName, '{"n":1}'))).toMatchObject({
      from: serviceName,
      body: '{"n":1}',
    });
  });

  test('receives a body that is too large for a record, and replies with another', async () => {
    const body = JSON.stringify(randomBytes(2_400_000).toString('base64'));
    expect((await receiveNextMessage(await beginConversation(serviceName, body))).body === body).toBe(true);
  });
});

test('a timer fires through SQS, and not early', async () => {
  const conversation = await beginConversation('HttpEcho', '1');
  await receiveNextMessage(conversation);
  const at = new Date(Date.now() + 2500).toISOString();
  await api.transact('Caller', { actions: [{ timer: { conversation, name: 'soon', at } }] });
  expect(await receiveNextMessage(conversation)).toMatchObject({ type: 'parley.Timer', body: '{"name":"soon"}' });
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(at));
});

test('where custom resources are skipped, the local deploy does their work', async () => {
  const { activation } = (await admin.catalog()).queues.Settlement;
  await admin.removeActivation('Settlement');
  await installCatalog(admin, { services: { Late: {} } }, outputs);
  expect(await admin.catalog()).toMatchObject({ services: { Late: {} }, queues: { Settlement: { activation } } });
});

test('npm run localstack deploys a REST API to a running emulator and runs the example, twice', {
  timeout: 400_000,
}, async () => {
  const args = [
    '--conditions=parley-source',
    'localstack/main.ts',
    '--no-docker',
    '--port',
    new URL(endpoint).port,
    '--offices',
    '4',
  ];
  const runLocalstack = async () => (await promisify(execFile)(process.execPath, args)).stdout;
  const output = await runLocalstack();
  expect(output).toMatch(/already running.*\/live\n.*sold exactly once/s);
  expect(await runLocalstack()).toContain('sold exactly once');

  // A REST API transfers a large response as base64.
  const restConnection = connect({ url: /Parley is at (\S+)/.exec(output)?.[1], credentials, region });
  await restConnection.admin.applyCatalog({ services: { Caller: {}, Reader: { contracts: ['DEFAULT'] } } });
  const body = JSON.stringify('"é'.repeat(900_000));
  await beginConversation('Reader', body, restConnection.api);
  expect((await restConnection.api.receive('Reader', { wait: 20 }))?.messages[0]?.body === body).toBe(true);
});
