// Starts MiniStack and deploys the test stacks to it, once for all the tests here.
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CfnOutput, CfnResource, CustomResourceProviderBase, Stack } from 'aws-cdk-lib';
import type { CfnRule } from 'aws-cdk-lib/aws-events';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { findFreePort } from '../../bench/baselines/server.ts';
import { Broker } from '../../infra/broker.ts';
import { startMiniStack } from '../../localstack/emulator.ts';
import { region } from '../../localstack/environment.ts';
import { getEmulatorApiUrl } from '../../localstack/url.ts';
import { addPullFixture, deployTestStacks, synthesizeTestStacks, type TestApp } from './deployment.ts';
import { startIamProxy } from './iam-proxy.ts';
import { startRecorder } from './recorder.ts';

const NAMED_RESOURCE_TYPE = /^AWS::(DynamoDB::Table|S3::Bucket|SQS::Queue|Lambda::Function)$/;
const NODE_OPTIONS = `--require ${JSON.stringify(join(import.meta.dirname, 'fixtures/log-invocations.cjs'))}`;

/** Too large for a record, so that the custom resource handler has to store it in the bucket. */
const LARGE_CATALOG = { contracts: { Large: { Any: { sentBy: 'any', schema: { description: 'x'.repeat(60_000) } } } } };

/** Adds another broker, for routed conversations. */
function addPeer({ app, push }: TestApp, name: string, catalog = {}): Broker {
  const stack = new Stack(app, name);
  const peer = new Broker(stack, name, { name, catalog });
  peer.allowTarget(push);
  // A sweep queries every queue that a case has ever added. Several at once stall the emulator past the API's timeout,
  // so only East and the main stack sweep during a run.
  if (name !== 'East')
    (peer.functions.node.findChild('Sweep').node.defaultChild as CfnRule).scheduleExpression = 'rate(1 day)';
  new CfnOutput(stack, 'ApiId', { value: peer.gateway.apiId });
  new CfnOutput(stack, 'Stage', { value: peer.gateway.stage });
  new CfnOutput(stack, 'Environment', { value: stack.toJsonString(peer.directEnvironment) });
  return peer;
}

const isRemovedOnEmulator = ({ node }: CfnResource): boolean => node.scope instanceof CustomResourceProviderBase;

/** Routes each function's calls through the recorder, and adds a stack output with each resource's physical name. */
function addCallRecording({ app, broker }: TestApp, recorderUrl: string): void {
  for (const construct of app.node.findAll()) {
    if (construct instanceof lambda.Function) {
      const endpoint = `${recorderUrl}/${construct.stack.getLogicalId(construct.node.defaultChild as CfnResource)}`;
      construct.addEnvironment('AWS_ENDPOINT_URL', endpoint).addEnvironment('AWS_ENDPOINT_URL_S3', endpoint);
      construct.addEnvironment('NODE_OPTIONS', NODE_OPTIONS);
      if (construct.stack.stackName === 'ParleyFixtures') {
        const url = getEmulatorApiUrl(endpoint, { ApiId: broker.gateway.apiId, Stage: broker.gateway.stage });
        (construct.node.defaultChild as CfnResource).addPropertyOverride('Environment.Variables.PARLEY_URL', url);
      }
    } else if (
      construct instanceof CfnResource &&
      NAMED_RESOURCE_TYPE.test(construct.cfnResourceType) &&
      !isRemovedOnEmulator(construct)
    ) {
      new CfnOutput(construct.stack, `NameOf${construct.stack.getLogicalId(construct)}`, { value: construct.ref });
    }
  }
}

export default async function setup({ provide }) {
  await using resources = new AsyncDisposableStack();
  const { endpoint, stop } = await startMiniStack(await findFreePort());
  resources.defer(stop);
  const recorder = resources.use(await startRecorder(endpoint));
  const iamProxy = resources.use(await startIamProxy(endpoint));

  using outdir = mkdtempDisposableSync(join(tmpdir(), 'parley-stacks-'));
  const account = { endpoint, region };
  const assembly = synthesizeTestStacks(outdir.path, 'Parley', account, (testApp) => {
    addPeer(testApp, 'East', LARGE_CATALOG);
    // A case's cost grows with its broker's catalog, so each conformance file has brokers of its own.
    addPeer(testApp, 'West');
    for (const name of ['North', 'South']) {
      const peer = addPeer(testApp, name);
      addPullFixture(Stack.of(peer), `${name}Pull`, peer, endpoint);
    }
    addCallRecording(testApp, recorder.url);
  });
  const stacks = await deployTestStacks(assembly.directory, 'Parley', account, true);
  provide('stacks', {
    ...stacks,
    recorderUrl: recorder.url,
    iamEndpoint: iamProxy.url,
    eastUrl: getEmulatorApiUrl(endpoint, stacks.outputs.East),
    templates: assembly.stacks.map(({ template }) => template),
    sampleCount: 2,
  });
  const running = resources.move();
  return () => running.disposeAsync();
}
