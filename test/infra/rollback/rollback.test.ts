// Replays random sequences of CloudFormation requests against the custom resource handler and a broker.
import * as fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { type Account, createAccount, STACK_NAMES, type StackName, type Version } from './account.ts';
import { type App, appArbitrary, getStackDeclaration, QUEUE_NAMES, SERVICE_NAMES } from './apps.ts';
import { type DeployOptions, LATE_FAILURE } from './cloudformation.ts';

const SEED = Number(process.env.PARLEY_ROLLBACK_SEED ?? 1);
const RUN_COUNT = Number(process.env.PARLEY_ROLLBACK_RUNS ?? 80);

beforeAll(() => {
  vi.stubEnv('PARLEY_TIMEOUT_MS', '300000');
  vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterAll(() => void vi.unstubAllGlobals());

const OPERATOR_CATALOG = {
  queues: { manual: { activation: { target: 'manual' } } },
  services: { Manual: { queue: 'manual', contracts: ['DEFAULT'] } },
  peers: { kiosk: {} },
  routes: { Kiosk: ['kiosk'] },
};

const failureArbitrary = fc.record({
  requestIndex: fc.nat(3),
  kind: fc.constantFrom('otherResource', 'beforeWrite', 'afterWrite'),
});
const optionsArbitrary = fc.record({
  failure: fc.option(failureArbitrary, { nil: undefined, freq: 2 }),
  repeatsRequests: fc.boolean(),
  cleanupFailure: fc.constantFrom(undefined, undefined, 'beforeWrite', 'afterWrite'),
});
/** One `cdk deploy --all`, which stops at the first stack that fails. */
const deployArbitrary = fc.record({
  app: appArbitrary,
  stackOrder: fc.constantFrom<StackName[]>(['Broker', 'First', 'Second'], ['Broker', 'Second', 'First']),
  options: fc.record({ Broker: optionsArbitrary, First: optionsArbitrary, Second: optionsArbitrary }),
});

/** The app that each stack was last deployed from. */
type DeployedApps = Partial<Record<StackName, App>>;

async function expectDeclaredCatalog(account: Account, { catalog }: App): Promise<void> {
  const live = await account.connect().admin.catalog();
  const withoutNulls = (section) => Object.fromEntries(Object.entries(section).filter(([, value]) => value));
  expect(live).toMatchObject(OPERATOR_CATALOG);
  expect(live.dueShards ?? 4).toBeGreaterThanOrEqual(catalog.dueShards ?? 4);
  expect(live.routes).toEqual({ ...catalog.routes, ...OPERATOR_CATALOG.routes });
  expect(live.peers).toEqual({ ...withoutNulls(catalog.peers), ...OPERATOR_CATALOG.peers });
  for (const section of ['services', 'messageTypes']) {
    for (const [name, definition] of Object.entries(catalog[section])) {
      expect(live[section][name], `${section}.${name}`).toEqual(definition ?? undefined);
    }
  }
  for (const [name, types] of Object.entries(catalog.contracts)) {
    // A type that has no shared type may have gained the default format.
    const Amount = { ...live.contracts[name]?.Amount, ...(!catalog.messageTypes.Amount && { format: undefined }) };
    expect(live.contracts[name] && { ...live.contracts[name], Amount }).toEqual(types ?? undefined);
  }
  for (const [name, service] of Object.entries(catalog.services)) {
    if (service && !service.queue) expect(live.queues[name].maxAttempts).toBe(catalog.queues[name]?.maxAttempts);
  }
  if (catalog.queues.spare === null) expect(live.queues.spare).toBeUndefined();
}

/** While a move between stacks is incomplete, several stacks declare the queue, and any of them may be in effect. */
async function expectDeclaredActivations(account: Account, deployed: DeployedApps): Promise<void> {
  const { queues } = await account.connect().admin.catalog();
  for (const queue of QUEUE_NAMES) {
    const declared = STACK_NAMES.flatMap(
      (stack) => deployed[stack]?.activations.filter((activation) => activation.stack === stack) ?? [],
    )
      .flatMap((activation) => (activation.queue === queue ? [activation.definition] : []))
      .concat(deployed.Broker?.catalog.queues[queue].activation ?? []);
    const { activation } = queues[queue];
    const actual = activation && { target: activation.target, maxReaders: activation.maxReaders };
    expect(declared.length > 0 ? declared : [undefined], queue).toContainEqual(actual);
  }
}

const getActivations = async (account: Account) => {
  const { queues } = await account.connect().admin.catalog();
  return QUEUE_NAMES.map((queue) => queues[queue]?.activation);
};

/** Begins a conversation with each local service of the app that the broker has so far. */
async function openConversations(account: Account, { catalog }: App, opened: string[]): Promise<void> {
  const { api, admin } = account.connect();
  const { services } = await admin.catalog();
  for (const to of SERVICE_NAMES.filter((name) => catalog.services[name] && services[name])) {
    const conversation = `conversation-${opened.length}`;
    const begin = { conversation, to, contract: 'Main', messages: [{ type: 'Note', body: '1' }] };
    await api.transact('Caller', { actions: [{ begin }] });
    opened.push(conversation);
  }
}

async function expectSharedSchema(account: Account, { catalog }: App): Promise<void> {
  const to = SERVICE_NAMES.find((name) => catalog.services[name]);
  if (!to) return;
  const begin = { to, contract: 'Main', messages: [{ type: 'Amount', body: '"text"' }] };
  const isAccepted = await account
    .connect()
    .api.transact('Caller', { actions: [{ begin }] })
    .then(Boolean, () => false);
  expect(isAccepted).toBe(!catalog.messageTypes.Amount);
}

/** Each conversation still accepts a message, and both of its messages can be received. */
async function expectNoMessageLost(account: Account, opened: string[]): Promise<void> {
  const { api } = account.connect();
  for (const conversation of opened) {
    await api.transact('Caller', { actions: [{ send: { conversation, messages: [{ type: 'Note', body: '2' }] } }] });
  }
  let noteCount = 0;
  for (const queue of [...SERVICE_NAMES, 'orders', 'spare']) {
    const receive = () =>
      api.receive(queue, {}).catch((error) => (error.code === 'unknown_queue' ? undefined : Promise.reject(error)));
    for (let batch = await receive(); batch; batch = await receive()) {
      noteCount += batch.messages.filter(({ type }) => type === 'Note').length;
      await api.commit(queue, { lock: batch.lock });
    }
  }
  expect(noteCount).toBe(2 * opened.length);
}

async function deployAll(account: Account, app: App, version?: Version): Promise<DeployedApps> {
  for (const stack of STACK_NAMES) {
    expect(await account.deploy(stack, { ...getStackDeclaration(app, stack), version })).toEqual({
      status: 'COMPLETE',
    });
  }
  return { Broker: app, First: app, Second: app };
}

async function replayDeploys(account: Account, deployed: DeployedApps, deploys): Promise<void> {
  const opened: string[] = [];
  for (const { app, stackOrder, options } of deploys) {
    for (const stack of stackOrder) {
      const activationsBefore = await getActivations(account);
      const beforeRollback = () => openConversations(account, app, opened);
      const stackOptions: DeployOptions = { ...options[stack], beforeRollback };
      const result = await account.deploy(stack, getStackDeclaration(app, stack), stackOptions);
      expect(result).toEqual({ status: stackOptions.failure ? 'ROLLBACK_COMPLETE' : 'COMPLETE' });
      if (!stackOptions.failure) deployed[stack] = app;
      await expectDeclaredActivations(account, deployed);
      if (stack === 'Broker') {
        await expectDeclaredCatalog(account, deployed.Broker);
        await expectSharedSchema(account, deployed.Broker);
      }
      if (!stackOptions.failure) continue;
      if (stack !== 'Broker') expect(await getActivations(account)).toEqual(activationsBefore);
      break;
    }
  }
  await expectNoMessageLost(account, opened);
  for (const stack of ['Second', 'First'] as const) {
    await account.deleteStack(stack, deploys[0].options[stack]);
    delete deployed[stack];
    await expectDeclaredActivations(account, deployed);
  }
  await account.deleteStack('Broker', deploys[0].options.Broker);
  await expectDeclaredActivations(account, { Broker: { ...deployed.Broker, activations: [] } });
}

const deploysArbitrary = fc.array(deployArbitrary, { minLength: 1, maxLength: 5 });

function checkDeploys(version: Version): Promise<void> {
  const property = fc.asyncProperty(appArbitrary, deploysArbitrary, async (firstApp, deploys) => {
    const account = createAccount(version);
    // The other stacks do not exist yet, so their first failure is a rollback of their creation.
    await account.deploy('Broker', getStackDeclaration(firstApp, 'Broker'));
    await account.connect().admin.applyCatalog(OPERATOR_CATALOG);
    await replayDeploys(account, { Broker: firstApp }, deploys);
  });
  return fc.assert(property, { seed: SEED, numRuns: RUN_COUNT, endOnFailure: version === 'released' });
}

test('every sequence of deploys, failures and deletions ends in the declared state', { timeout: 120_000 }, () =>
  checkDeploys('current'),
);

test('the same property fails for the released installer', async () => {
  await expect(checkDeploys('released')).rejects.toMatchObject({ cause: { name: 'AssertionError' } });
});

test('a failed creation of the broker stack leaves no activation resource in effect', async () => {
  const property = fc.asyncProperty(appArbitrary, failureArbitrary, async (app, failure) => {
    const account = createAccount();
    const result = await account.deploy('Broker', getStackDeclaration(app, 'Broker'), { failure });
    expect(result).toEqual({ status: 'ROLLBACK_COMPLETE' });
    const { queues } = await account.connect().admin.catalog();
    for (const { queue } of app.activations) expect(queues[queue]?.activation).toBeUndefined();
  });
  await fc.assert(property, { seed: SEED, numRuns: RUN_COUNT / 4 });
});

test('resources of the released installer upgrade, roll back and delete', { timeout: 120_000 }, async () => {
  const property = fc.asyncProperty(appArbitrary, optionsArbitrary, deploysArbitrary, async (app, options, deploys) => {
    const account = createAccount();
    const deployed = await deployAll(account, app, 'released');
    await account.connect().admin.applyCatalog(OPERATOR_CATALOG);

    // The rollback of this upgrade runs the released code.
    const tuned = app.activations.map((activation) => ({
      ...activation,
      definition: { target: 'tuned', maxReaders: 9 },
    }));
    const upgrade = getStackDeclaration({ ...app, activations: tuned }, 'Broker');
    const result = await account.deploy('Broker', upgrade, {
      ...options,
      failure: options.failure ?? LATE_FAILURE.failure,
    });
    expect(result).toEqual({ status: 'ROLLBACK_COMPLETE' });
    await expectDeclaredActivations(account, deployed);
    await expectDeclaredCatalog(account, app);

    // The other stacks keep their released resources until a later deploy updates, replaces or deletes them.
    expect(await account.deploy('Broker', getStackDeclaration(app, 'Broker'))).toEqual({ status: 'COMPLETE' });
    await replayDeploys(account, deployed, deploys);
  });
  await fc.assert(property, { seed: SEED, numRuns: RUN_COUNT / 2 });
});
