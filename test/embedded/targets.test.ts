import { describe, expect, test } from 'vitest';
import { createLambdaInvoker } from '../../src/adapters/lambda/invoker.ts';
import { connect } from '../../src/direct.ts';
import { buildShopCatalog, createShopFixture } from '../../test-support/shop-fixture.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { startTestKit } from '../../test-support/test-kit.ts';
import { counter, handler } from './counter-app.ts';
import { startTestHost } from './test-host.ts';

const functions = { handler: () => ({}) };
const URL_TARGET = 'http://127.0.0.1:9/hook';
const matchProblem = (code, text) => ({ code, message: expect.stringContaining(text) });

const startShopHost = (options) => startTestHost({ catalog: buildShopCatalog(), ...options });

describe('the embedded host rejects a target that it does not host', () => {
  test('in process, over HTTP, in a catalog and in the CLI', async () => {
    const { kit, admin, runCommand } = await createShopFixture({ functions });
    for (const adminApi of [kit.admin, admin]) {
      await expect(adminApi.setActivation('stock', { target: 'handlr' })).rejects.toMatchObject(
        matchProblem('invalid_request', 'no handler named "handlr". Did you mean "handler"?'),
      );
    }
    for (const dryRun of [true, false]) {
      const document = { queues: { added: { activation: { target: URL_TARGET } } } };
      await expect(admin.applyCatalog(document, { dryRun })).rejects.toMatchObject({
        code: 'invalid_catalog',
        errors: [{ path: 'queues.added.activation.target' }],
      });
    }
    expect(await runCommand(`activate stock --target ${URL_TARGET}`)).toMatchObject({
      code: 1,
      err: expect.stringContaining('no handler named'),
    });
    expect((await admin.queue('stock')).activation).toBeUndefined();
    expect((await admin.catalog()).queues.added).toBeUndefined();
  });

  test('through a direct connection', async () => {
    const { admin } = connect({ url: (await startShopHost({ functions })).url });
    await expect(admin.setActivation('stock', { target: 'handlr' })).rejects.toMatchObject({ code: 'invalid_request' });
    await admin.setActivation('stock', { target: 'handler' });
    expect((await admin.queue('stock')).activation.target).toBe('handler');
  });
});

test('a stored activation whose target is gone can be changed, applied again and removed', async () => {
  const data = createTempDirectory();
  const first = await startShopHost({ data, functions });
  await first.admin.setActivation('stock', { target: 'handler' });
  await first.close();

  const { admin } = await startShopHost({ data });
  await admin.setActivation('stock', { target: 'handler', maxReaders: 0 });
  expect((await admin.applyCatalog(await admin.catalog())).changes).toEqual([]);
  await admin.removeActivation('stock', { target: 'handler' });
  expect((await admin.queue('stock')).activation).toBeUndefined();
});

test('a host starts with a catalog written for AWS, and reports each activation that it cannot apply', async () => {
  const queues = {
    Counter: { activation: { target: 'counter-function' } },
    nightly: { maxAttempts: 3, activation: { target: 'settle' } },
    hosted: { activation: { target: 'handler' } },
  };
  const kit = await startTestKit({ services: [counter], handlers: [handler], functions, catalog: { queues } });

  const live = (await kit.admin.catalog()).queues;
  expect([live.Counter.activation.target, live.hosted.activation.target]).toEqual(['hosted:Counter', 'handler']);
  expect([live.nightly.maxAttempts, live.nightly.activation]).toEqual([3, undefined]);
  expect(kit.events).toEqual([
    { event: 'activation_failed', queue: 'nightly', error: expect.stringContaining('no handler named "settle"') },
  ]);
});

describe('on AWS', () => {
  const ARN = 'arn:aws:lambda:us-west-2:123456789012:function:my-function';
  const { validateTarget: checkTarget } = createLambdaInvoker(undefined);

  test.each([
    'my-function',
    'my_function.v2:live',
    'f'.repeat(64),
    '123456789012:function:my-function',
    ARN,
    `${ARN}:7`,
    `${ARN}:$LATEST`,
    `${ARN}:$LATEST.PUBLISHED`,
    'arn:aws-us-gov:lambda:us-gov-west-1:123456789012:function:f',
    'arn:aws-cn:lambda:cn-north-1:123456789012:function:f',
    'arn:aws-eusc:lambda:eusc-de-east-1:123456789012:function:f',
  ])('%s is accepted', async (target) => {
    expect(await checkTarget(target)).toBeUndefined();
  });

  test.each([
    URL_TARGET,
    'https://abc.lambda-url.us-east-1.on.aws/',
    'arn:aws:sqs:us-east-1:123456789012:queue',
    'arn:aws:lambda:us-east-1:123456789012:layer:name:1',
    'src/handler.ts',
    'two words',
    `${ARN}\n`,
    'f'.repeat(65),
  ])('%j is rejected', async (target) => {
    expect(await checkTarget(target)).toContain("is not a Lambda function's name or ARN");
  });
});
