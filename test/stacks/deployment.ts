// The stacks that `npm run test:stacks` and `npm run test:aws` both deploy, and the outputs that their tests receive.
import { type App, CfnOutput, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type { CloudAssembly } from 'aws-cdk-lib/cx-api';
import pRetry from 'p-retry';
import { services } from '../../examples/box-office/services.ts';
import { addStacks, createApp, createServiceFunction } from '../../examples/cdk-app/stacks.ts';
import { createQuietToolkit, deployAssembly, type StackOutputs } from '../../examples/cdk-app/toolkit.ts';
import type { Broker } from '../../infra/broker.ts';
import { deployToEmulator, synthesizeForEmulator } from '../../localstack/deploy.ts';
import { getEmulatorApiUrl } from '../../localstack/url.ts';
import { connect } from '../../src/index.ts';
import { type Account, getClientConfig } from './account.ts';
import { caller, directEcho, echo, httpEcho } from './fixtures/services.ts';

export interface TestApp {
  app: App;
  broker: Broker;
  push: lambda.Function;
}

export interface DeployedStacks extends Account {
  /** The broker's stack. The other stacks' names start with it. */
  name: string;
  url: string;
  outputs: StackOutputs;
}

/** `extend` adds what only `npm run test:stacks` needs. */
export function synthesizeTestStacks(
  outdir: string,
  name: string,
  { endpoint }: Account,
  extend?: (testApp: TestApp) => void,
): CloudAssembly {
  function addTestStacks(app: App): void {
    const { broker } = addStacks(app, name, {
      services: [...services, httpEcho, directEcho, caller, echo],
      removalPolicy: RemovalPolicy.DESTROY,
    });
    const push = addFixtures(new Stack(app, `${name}Fixtures`), broker, endpoint);
    extend?.({ app, broker, push });
  }
  if (endpoint) return synthesizeForEmulator(outdir, addTestStacks).assembly;
  const app = createApp(outdir);
  addTestStacks(app);
  return app.synth();
}

/** A function that calls `broker`. Its name is the output `<id>Name`. */
function addFixture(stack: Stack, id: string, file: string, broker: Broker, endpoint?: string): lambda.Function {
  const fn = createServiceFunction(stack, id, `test/stacks/fixtures/${file}.ts`);
  new CfnOutput(stack, `${id}Name`, { value: fn.functionName });
  // The construct's URL names a real AWS host, and a grant sets it, so this is applied at synthesis.
  const { apiId, stage } = broker.gateway;
  const url = endpoint ? getEmulatorApiUrl(endpoint, { ApiId: apiId, Stage: stage }) : broker.url;
  (fn.node.defaultChild as lambda.CfnFunction).addPropertyOverride('Environment.Variables.PARLEY_URL', url);
  return fn;
}

/** The function that cases activate in pull mode. It acts as the services that they add while they run. */
export function addPullFixture(stack: Stack, id: string, broker: Broker, endpoint?: string): lambda.Function {
  const pull = addFixture(stack, id, 'pull', broker, endpoint);
  broker.allowTarget(pull);
  const { apiId, stage } = broker.gateway;
  const resources = ['services', 'queues'].map((root) =>
    stack.formatArn({ service: 'execute-api', resource: apiId, resourceName: `${stage}/POST/${root}/*` }),
  );
  pull.addToRolePolicy(new PolicyStatement({ actions: ['execute-api:Invoke'], resources }));
  return pull;
}

/** Returns the function that cases activate in push mode. */
function addFixtures(stack: Stack, broker: Broker, endpoint?: string): lambda.Function {
  const push = addFixture(stack, 'Push', 'push', broker, endpoint);
  broker.activate(echo, push);
  addPullFixture(stack, 'Pull', broker, endpoint);

  broker.activate(httpEcho, addFixture(stack, 'HttpEcho', 'http-echo', broker, endpoint), { mode: 'pull' });
  const direct = addFixture(stack, 'DirectEcho', 'direct-echo', broker, endpoint);
  broker.activate(directEcho, direct, { mode: 'pull' });
  broker.grantDirect(direct);

  const probe = addFixture(stack, 'Probe', 'probe', broker, endpoint);
  broker.grant(caller, probe);
  broker.grantDirect(probe);
  return push;
}

/** Deploys the assembly in `directory`, and returns once the broker delivers messages. */
export async function deployTestStacks(
  directory: string,
  name: string,
  account: Account,
  bootstrap: boolean,
): Promise<DeployedStacks> {
  const { endpoint, region } = account;
  const outputs = endpoint
    ? await deployToEmulator(endpoint, directory, bootstrap)
    : await deployAssembly(createQuietToolkit(getClientConfig(account).credentials, region), directory, {
        bootstrap,
        deploymentMethod: { method: 'direct' },
      });
  const url = endpoint ? getEmulatorApiUrl(endpoint, outputs[name]) : outputs[name].Url;
  const stacks = { ...account, name, url, outputs };
  await waitUntilReady(stacks);
  return stacks;
}

/** On AWS, new IAM policies and event source mappings take effect up to minutes after the deploy ends. */
async function waitUntilReady(stacks: DeployedStacks): Promise<void> {
  const { api } = connect({ url: stacks.url, credentials: getClientConfig(stacks).credentials });
  async function exchangeMessage(to: string): Promise<void> {
    // A body of this size activates its target through the stream, and not directly from the function that stores it.
    const messages = [{ body: JSON.stringify({ padding: 'x'.repeat(5000) }) }];
    const { results } = await api.transact(caller.name, { actions: [{ begin: { to, messages } }] });
    const batch = await api.receive(caller.name, { conversation: results[0].conversation, wait: 20 });
    if (!batch) throw new Error(`The service ${to} did not reply within 20 s.`);
    await api.commit(caller.name, { lock: batch.lock });
  }
  for (const { name } of [echo, httpEcho, directEcho]) {
    await pRetry(() => exchangeMessage(name), { retries: Infinity, maxRetryTime: 240_000, maxTimeout: 5000 });
  }
}
