import { expect, test } from 'vitest';
import { getShardCounts } from '../../src/core/records/indexes.ts';
import { DEFAULT_DUE_SHARDS } from '../../src/protocol/limits.ts';
import { Meter } from '../../test-support/meter/meter.ts';
import { FaultInjector } from '../../test-support/simulated-aws/fault-injector.ts';
import { Random } from '../../test-support/simulated-aws/random.ts';
import { Scheduler } from '../../test-support/simulated-aws/scheduler.ts';
import { SimulatedDeployment } from './deployment/deployment.ts';

const DAY_MS = 86_400_000;
const DAY_COUNT = 3650;
const shardCounts = getShardCounts({ dueShards: DEFAULT_DUE_SHARDS });
const catalog = { services: { Bank: { contracts: ['DEFAULT'] }, Saver: {} } };

function createMeteredDeployment() {
  const scheduler = new Scheduler();
  const meter = new Meter();
  const deployment = new SimulatedDeployment(new FaultInjector(scheduler, new Random(1)), {
    processCount: 1,
    createSettings: () => ({}),
    wrapServices: (services) => ({ ...services, store: meter.wrapStore(services.store, 'broker') }),
  });
  const { api, admin } = deployment.pickServer().broker;

  /** One sweep per day replaces one per minute, and TTL deletes every expired item. */
  async function idleForTenYears() {
    await scheduler.sleep(DAY_MS);
    await deployment.runSweep();
    meter.takeLedger();
    const startedAt = scheduler.now;
    for (let day = 1; day < DAY_COUNT - 1; day++) {
      // The minute selects the recovery scan's shard, so this gives each shard an equal share of the sweeps.
      await scheduler.sleep(startedAt + day * DAY_MS + (day % shardCounts.recoveryScan) * 60_000 - scheduler.now);
      deployment.store.tables.deleteExpired();
      await deployment.runSweep();
    }
    return meter.takeLedger().getTotal();
  }
  return { scheduler, deployment, api, admin, idleForTenYears };
}

test('a conversation left open for ten years still works, and costs no writes and under 0.75 read units per sweep', {
  timeout: 300_000,
}, async () => {
  const empty = createMeteredDeployment();
  const baseline = await empty.scheduler.run(empty.admin.applyCatalog(catalog).then(empty.idleForTenYears));

  const { scheduler, deployment, api, admin, idleForTenYears } = createMeteredDeployment();
  const conversation = 'bond';
  const terms = JSON.stringify('terms '.repeat(20_000));
  async function runScenario() {
    await admin.applyCatalog(catalog);
    const begin = { to: 'Bank', conversation, messages: [{ body: '{"deposit":100}' }] };
    await api.transact('Saver', { actions: [{ begin }] }, { idempotencyKey: 'deposit' });
    const deposit = await api.receive('Bank', {});
    const account = deposit.messages[0].conversation;
    const timer = { conversation: account, name: 'maturity', after: '10y' };
    const unread = { conversation: account, messages: [{ body: terms }] };
    await api.commit('Bank', { lock: deposit.lock, state: '{"balance":100}', actions: [{ timer }, { send: unread }] });
    const listIdempotencyRecords = () => deployment.store.tables.listAll().filter(({ ttl }) => ttl !== undefined);
    expect(listIdempotencyRecords().map(({ key }) => key.partition)).toEqual([
      'R#Saver#deposit',
      `C#Bank#${deposit.lock}`,
    ]);

    const usage = await idleForTenYears();
    expect(listIdempotencyRecords()).toEqual([]);
    expect(await api.receive('Bank', {})).toBeUndefined();
    await scheduler.sleep(DAY_MS);
    await deployment.runSweep();

    const maturity = await api.receive('Bank', { wait: 5 });
    expect(maturity).toMatchObject({ state: '{"balance":100}', messages: [{ type: 'parley.Timer' }] });
    const payout = { conversation: account, messages: [{ body: '{"payout":163}' }] };
    await api.commit('Bank', { lock: maturity.lock, actions: [{ send: payout }] });
    const saverBatch = await api.receive('Saver', { max: 10 });
    expect(saverBatch.messages.map(({ body }) => body)).toEqual([terms, '{"payout":163}']);
    expect(await api.status('Saver', conversation, 1)).toEqual({ status: 'processed' });
    return usage;
  }
  const cost = await scheduler.run(runScenario());

  // The extra reads are the recovery scan's, which periodically reads the unread message.
  expect(cost.writeUnits - baseline.writeUnits).toBe(0);
  expect(cost.readUnits).toBeGreaterThan(baseline.readUnits);
  expect((cost.readUnits - baseline.readUnits) / DAY_COUNT).toBeLessThan(0.75);
});
