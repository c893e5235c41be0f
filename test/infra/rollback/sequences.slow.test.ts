// Replays specific sequences of CloudFormation requests against the custom resource handler and a broker.
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { type Account, createAccount } from './account.ts';
import { LATE_FAILURE } from './cloudformation.ts';

beforeAll(() => {
  vi.stubEnv('PARLEY_TIMEOUT_MS', '300000');
  vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterAll(() => void vi.unstubAllGlobals());

const catalog = { services: { Stock: {} } };
const buildActivations = (constructId: string, target: string) => [
  { constructId, queue: 'Stock', definition: { target, maxReaders: 1 } },
];
const getCatalog = (account: Account) => account.connect().admin.catalog();
const getTarget = async (account: Account) => (await getCatalog(account)).queues.Stock.activation?.target;

/** Deploys `first`, and then `second` with a late failure. `operatorCatalog` is applied before the rollback. */
async function rollBack(account: Account, first: object, second: object, operatorCatalog: object = {}) {
  expect(await account.deploy('Broker', { catalog: first })).toEqual({ status: 'COMPLETE' });
  const beforeRollback = async () => void (await account.connect().admin.applyCatalog(operatorCatalog));
  const result = await account.deploy('Broker', { catalog: second }, { ...LATE_FAILURE, beforeRollback });
  expect(result).toEqual({ status: 'ROLLBACK_COMPLETE' });
  return getCatalog(account);
}

test('a service that only the failed deploy had stays live', async () => {
  const live = await rollBack(createAccount(), catalog, { services: { Stock: {}, Mail: {} } });
  expect(live.services).toEqual({ Stock: {}, Mail: {} });
});

test("a rollback restores the operator's activation that the deploy displaced", async () => {
  const account = createAccount();
  await account.deploy('Broker', { catalog });
  await account.connect().admin.setActivation('Stock', { target: 'manual' });
  await account.deploy('First', { activations: buildActivations('Handler', 'blue') }, LATE_FAILURE);
  expect(await getTarget(account)).toBe('manual');
});

test.each([
  ['manual', 'manual'],
  ['blue', undefined],
])('after an operator activates %s, deleting the resource for blue leaves %s', async (target, expected) => {
  const account = createAccount();
  await account.deploy('Broker', { catalog, activations: buildActivations('Handler', 'blue') });
  await account.connect().admin.setActivation('Stock', { target, maxReaders: 7 });
  await account.deploy('Broker', { catalog });
  expect(await getTarget(account)).toBe(expected);
});

test('a rollback keeps the peer and the contract that an operator has begun to use', async () => {
  const second = { ...catalog, peers: { west: {} }, contracts: { Extra: { Note: { sentBy: 'any' } } } };
  const operatorCatalog = { routes: { Far: ['west'] }, services: { Manual: { contracts: ['Extra'] } } };
  const live = await rollBack(createAccount(), { ...catalog, contracts: { Extra: null } }, second, operatorCatalog);
  expect(live).toMatchObject({ ...second, ...operatorCatalog });
});

test("a rollback revives an operator's contract that the failed deploy retired", async () => {
  const account = createAccount();
  const contracts = { Manual: { Note: { sentBy: 'any' } } };
  await account.connect().admin.applyCatalog({ contracts });
  const first = { services: { Stock: { contracts: ['Manual'] } } };
  expect(await rollBack(account, first, { ...catalog, contracts: { Manual: null } })).toMatchObject({
    ...first,
    contracts,
  });
});

test("a deploy that conflicts with an operator's route is rejected, and its rollback keeps the route", async () => {
  const account = createAccount();
  await account.deploy('Broker', { catalog });
  await account
    .connect()
    .admin.applyCatalog({ services: { Stock: null }, peers: { west: {} }, routes: { Stock: ['west'] } });
  expect(await account.deploy('Broker', { catalog: { services: { Stock: {}, Mail: {} } } })).toEqual({
    status: 'ROLLBACK_COMPLETE',
    reason: expect.stringContaining('is also a service here'),
  });
  expect((await getCatalog(account)).routes).toEqual({ Stock: ['west'] });
});

test("a rollback of a shared type's format keeps the format of a contract that used it", async () => {
  const first = { messageTypes: { Note: { format: 'xml' } } };
  const second = { messageTypes: { Note: { format: 'text' } }, contracts: { Extra: { Note: { sentBy: 'any' } } } };
  const live = await rollBack(createAccount(), first, second);
  expect(live).toMatchObject({ ...first, contracts: { Extra: { Note: { format: 'text' } } } });
});

test('an upgrade that also replaces an activation, and fails, is repaired by the next deploy', async () => {
  const account = createAccount();
  await account.deploy('Broker', { catalog, activations: buildActivations('Handler', 'blue'), version: 'released' });
  await account.deploy('Broker', { catalog, activations: buildActivations('Renamed', 'green') }, LATE_FAILURE);
  await account.deploy('Broker', { catalog, activations: buildActivations('Handler', 'blue') });
  expect(await getTarget(account)).toBe('blue');
  await account.deploy('Broker', { catalog });
  expect(await getTarget(account)).toBeUndefined();
});

test('a deploy of the released version keeps an activation that the current one created', async () => {
  const account = createAccount();
  const declaration = { catalog, activations: buildActivations('Handler', 'blue') };
  await account.deploy('Broker', declaration);
  expect(await account.deploy('Broker', { ...declaration, version: 'released' })).toEqual({ status: 'COMPLETE' });
  expect(await getTarget(account)).toBe('blue');
});

test('a new value of parley:reinstall applies unchanged resources again', async () => {
  const account = createAccount();
  const declaration = { catalog, activations: buildActivations('Handler', 'blue') };
  await account.deploy('Broker', declaration);
  await account.connect().admin.removeActivation('Stock');
  await account.connect().admin.applyCatalog({ services: { Stock: null } });
  await account.deploy('Broker', { ...declaration, reinstall: 'again' });
  expect([(await getCatalog(account)).services, await getTarget(account)]).toEqual([catalog.services, 'blue']);
});
