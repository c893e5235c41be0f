import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { runCli } from '../../test-support/cli.ts';
import { acceptMissingTarget, MISSING_TARGET } from '../../test-support/missing-target.ts';
import { HostNetwork } from '../../test-support/network.ts';
import { createRange } from '../../test-support/ranges.ts';
import { buildSayMessages, createShopFixture } from '../../test-support/shop-fixture.ts';

/** Runs `parley why`, then runs the suggested command after shell word splitting. Returns the finding's `sentence`. */
async function applySuggestedFix(runCommand, subject, cause, { fixIndex = 0, functionName = '' } = {}) {
  const { findings } = JSON.parse((await runCommand(`why ${subject} --json`)).out);
  expect(findings.map((finding) => finding.cause)).toEqual([cause]);
  const [{ sentence, fixes }] = findings;
  const { command } = fixes[fixIndex];
  const printed = await runCommand(`why ${subject}`);
  expect(printed).toMatchObject({ code: 4, out: expect.stringContaining(`${sentence}\n`) });
  expect(printed.out).toContain(`  ${command}  `);
  const argumentLines = execFileSync('sh', ['-c', `printf '%s\\n' ${command.replace('<function>', functionName)}`], {
    encoding: 'utf8',
  });
  expect(await runCommand(argumentLines.trimEnd().split('\n').slice(1), { answer: 'y' })).toMatchObject({ code: 0 });
  return sentence;
}

/** Creates a broker whose target "handler" commits every batch, or fails it while `target.broken` is set. */
async function createActivatedFixture(activation = {}, functions = {}) {
  const target = { broken: false };
  const handler = () => (target.broken ? { count: 0, error: 'Out of paper' } : {});
  const fixture = await createShopFixture({ functions: { handler, ...functions }, wrapPorts: acceptMissingTarget });
  const { kit, admin, api, runCommand } = fixture;
  if (activation) await admin.setActivation('stock', { target: 'handler', ...activation });
  await kit.advance('10s');
  async function expectCleared(status = 'processed') {
    await kit.settle();
    expect(await api.status('Shop', 'order', 1)).toMatchObject({ status });
    expect(await runCommand('why stock')).toMatchObject({ code: 0, out: 'Queue stock is empty.\n' });
  }
  const begin = async (...args) => fixture.begin(...args).finally(kit.settle);
  return { ...fixture, begin, target, expectCleared };
}

const SUBJECTS = ['stock', 'shop order'];

test.each(SUBJECTS)('paused: why %s', async (subject) => {
  const { admin, begin, runCommand, expectCleared } = await createActivatedFixture();
  await admin.pause('stock');
  await begin('order', buildSayMessages(1));
  expect(await applySuggestedFix(runCommand, subject, 'paused')).toBe('Queue stock is paused.');
  await expectCleared();
});

test.each(SUBJECTS)('outside its schedule: why %s', async (subject) => {
  const { kit, admin, begin, runCommand, expectCleared } = await createActivatedFixture({
    schedule: { cron: '0 2 * * *' },
  });
  await begin('order', buildSayMessages(1));
  expect(await applySuggestedFix(runCommand, subject, 'outside_schedule')).toContain(
    'in 1h 59m, at 2020-01-01T02:00:00.000Z',
  );
  await expectCleared();
  await kit.advance('1m');
  expect((await admin.queue('stock')).opensAt).toBe('2020-01-01T02:00:00.000Z');
});

test.each(SUBJECTS)('locked: why %s', async (subject) => {
  const { kit, api, admin, begin, runCommand, expectCleared } = await createActivatedFixture(null);
  await begin('order', buildSayMessages(1), { targetGroup: "-it's $HOME `id`" });
  await api.renew('stock', { lock: (await api.receive('stock', {})).lock, lockFor: '2h' });
  expect(await runCommand(`why ${subject}`)).toMatchObject({
    code: 0,
    out: expect.stringContaining('Nothing blocks'),
  });
  await admin.setActivation('stock', { target: 'handler' });
  await kit.advance('5m');
  expect(await applySuggestedFix(runCommand, subject, 'locked')).toContain('for 5m, and its lock lasts another 1h 55m');
  await expectCleared();
});

test.each(SUBJECTS)('backing off: why %s', async (subject) => {
  const { begin, runCommand, target, expectCleared } = await createActivatedFixture();
  target.broken = true;
  await begin('order', buildSayMessages(1));
  target.broken = false;
  expect(await applySuggestedFix(runCommand, subject, 'backing_off')).toContain(
    'after 1 failure, the last with "Out of paper"',
  );
  await expectCleared();
});

test.each([
  ['stock', 0, 'processed'],
  ['shop order', 1, 'discarded'],
])('quarantined: why %s, with fix %i', async (subject, fixIndex, status) => {
  const { kit, begin, runCommand, target, expectCleared } = await createActivatedFixture();
  target.broken = true;
  await begin('order', buildSayMessages(1));
  await kit.advance('1m');
  target.broken = false;
  await applySuggestedFix(runCommand, subject, 'quarantined', { fixIndex });
  await expectCleared(status);
});

test('many quarantined', async () => {
  const { kit, begin, runCommand, target, expectCleared } = await createActivatedFixture();
  target.broken = true;
  for (const handle of ['order', 'b', 'c']) await begin(handle, buildSayMessages(1));
  await kit.advance('1m');
  target.broken = false;
  expect(await applySuggestedFix(runCommand, 'stock', 'quarantined')).toBe(
    'Queue stock has 3 conversations in quarantine, 3 of them after the error "Out of paper".',
  );
  await expectCleared();
});

test.each([
  ['none', null],
  ['no readers allowed', { maxReaders: 0 }],
])('no activation: %s', async (_, activation) => {
  const { begin, runCommand, expectCleared } = await createActivatedFixture(activation);
  await begin('order', buildSayMessages(1));
  await applySuggestedFix(runCommand, 'stock', 'no_activation', { functionName: 'handler' });
  await expectCleared();
});

test('an unreachable target is replaced', async () => {
  const { begin, runCommand, expectCleared } = await createActivatedFixture({ target: MISSING_TARGET });
  await begin('order', buildSayMessages(1));
  expect(
    await applySuggestedFix(runCommand, 'stock', 'target_unreachable', { fixIndex: 1, functionName: 'handler' }),
  ).toContain(`no handler named "${MISSING_TARGET}"`);
  await expectCleared();
});

test('an unreachable target is fixed, and its queue is woken', async () => {
  let isReachable = false;
  const wrapPorts = (ports) => {
    const target = async (...args) =>
      isReachable ? ports.invoker.invokeTarget(...args) : { unreachable: 'AccessDenied' };
    return { ...ports, invoker: { ...ports.invoker, invokeTarget: target } };
  };
  const { kit, api, admin, begin, runCommand } = await createShopFixture({
    functions: { handler: () => ({}) },
    wrapPorts,
  });
  await admin.setActivation('stock', { target: 'handler' });
  await begin('order', buildSayMessages(1));
  await kit.advance('2m');
  isReachable = true;
  expect(await applySuggestedFix(runCommand, 'shop order', 'target_unreachable')).toContain('AccessDenied');
  await kit.settle();
  expect(await api.status('Shop', 'order', 1)).toEqual({ status: 'processed' });
});

test('a target that never receives', async () => {
  const { begin, runCommand, expectCleared } = await createActivatedFixture({ mode: 'pull' });
  await begin('order', buildSayMessages(1));
  expect(await applySuggestedFix(runCommand, 'stock', 'target_not_receiving')).toContain(
    'returned without receiving anything',
  );
  await expectCleared();
});

test('one hot group', async () => {
  const batchSizes = [];
  const [handlerStarted, decision] = [Promise.withResolvers<void>(), Promise.withResolvers()];
  const slowHandler = ({ messages }) => {
    batchSizes.push(messages.length);
    handlerStarted.resolve();
    return decision.promise;
  };
  const { transact, runCommand, expectCleared } = await createActivatedFixture(
    { target: 'slow', max: 1, maxReaders: 8 },
    { slow: slowHandler },
  );
  await transact('Shop', {
    begin: {
      to: 'Stock',
      conversation: 'order',
      targetGroup: 'concert',
      messages: buildSayMessages(...createRange(300)),
    },
  });
  await handlerStarted.promise;
  expect(await applySuggestedFix(runCommand, 'stock', 'hot_group')).toContain('Group "concert" holds 300 messages');
  decision.resolve({});
  await expectCleared();
  expect(batchSizes).toEqual([1, 299]);
});

test.each(['shop', 'shop order', '_peer.west'])('a peer that is down: why %s', async (subject) => {
  const network = new HostNetwork();
  onTestFinished(network.close);
  const west = await network.start('west');
  const port = Number(new URL(west.url).port);
  await network.stop('west');
  const services = { Shop: { queue: 'shop' }, Idle: {} };
  const peers = { west: { url: west.url } };
  const east = await network.start('east', {
    catalog: { queues: { shop: {} }, services, peers, routes: { Stock: ['west'] } },
  });
  const runCommand = (commandLine, options) => runCli(east.url, commandLine, options);
  expect(await runCommand('send Shop --to Stock --contract DEFAULT --conversation order 1')).toMatchObject({ code: 0 });
  await network.advanceTime('5s');
  expect((await runCommand('peers')).out).toMatch(/west .* 1 .* down since/);
  expect((await runCommand('why Idle')).code).toBe(0);

  const catalog = {
    services: { Stock: { contracts: ['DEFAULT'] } },
    peers: { east: { url: east.url } },
    routes: { Shop: ['east'] },
  };
  const restarted = await network.start('west', { port, catalog });
  expect(await applySuggestedFix(runCommand, subject, 'peer_down')).toContain(
    'Peer west has been down for 5s, with 1 message waiting',
  );
  await network.waitUntilIdle();
  expect((await runCommand(`why ${subject}`)).code).toBe(0);
  expect((await restarted.admin.peek('Stock')).messages).toMatchObject([{ body: '1' }]);
  await expect(east.admin.erase('Shop', 'order')).rejects.toThrow('by force');
});
