import { expect, test, vi } from 'vitest';
import { createFakeClock } from '../../src/hosts/embedded/clock.ts';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import { findEngineProcess, spawnLocalHost } from '../../test-support/processes.ts';
import { createRange } from '../../test-support/ranges.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { readers } from './counter-app.ts';
import { startTestHost } from './test-host.ts';

const SENDERS = ['a', 'b', 'c', 'd'];

test('after kill -9 of the host and its engine in mid-traffic, every acknowledged message arrives once and in order', async () => {
  const data = createTempDirectory();
  const startHostProcess = async () => {
    const host = spawnLocalHost('--data', data, '--app', 'test/embedded/counter-app.ts');
    return { ...host, api: createHttpClient({ url: await host.waitForUrl(), retries: 0 }).api };
  };
  const begins = SENDERS.map((name) => ({ begin: { to: 'Counter', conversation: name, targetGroup: name } }));

  // Each sender adds 1, 2, 3 and so on, so the running totals that come back show any loss, repeat or swap.
  const acknowledged = Object.fromEntries(SENDERS.map((name) => [name, 0]));
  async function sendUntilDown(api, name) {
    for (;;) {
      const nextValue = acknowledged[name] + 1;
      const send = { conversation: name, messages: [{ body: `${nextValue}` }] };
      await api.transact('Caller', { actions: [{ send }] }, { idempotencyKey: `${name}-${nextValue}` });
      acknowledged[name] = nextValue;
    }
  }
  for (const acknowledgedTarget of [20, 40, 60]) {
    const host = await startHostProcess();
    await host.api.transact('Caller', { actions: begins }, { idempotencyKey: 'begin' });
    const engine = findEngineProcess(host.pid);
    const traffic = Promise.allSettled(SENDERS.map((name) => sendUntilDown(host.api, name)));
    await vi.waitUntil(() => SENDERS.every((name) => acknowledged[name] >= acknowledgedTarget), {
      timeout: 60_000,
      interval: 5,
    });
    process.kill(engine.pid, 'SIGKILL');
    await host.sendSignal('SIGKILL');
    expect((await traffic).map(({ reason }) => reason.code)).toEqual(SENDERS.map(() => 'unavailable'));
  }

  // The last restart uses a fake clock, so that the test need not wait for the killed readers' locks to expire.
  const clock = createFakeClock(Date.now());
  const host = await startTestHost({ data, clock, handlers: [readers] });
  for (const _minute of createRange(3)) {
    await host.settle();
    clock.advanceTo(clock.now() + 60_000);
    host.sweep();
  }
  await host.settle();

  // The send that was in flight at the last kill may have applied too.
  const sent = {};
  for (const name of SENDERS) {
    sent[name] = (await host.api.conversation('Caller', name)).sent;
    expect(sent[name] - acknowledged[name]).toBeOneOf([0, 1]);
  }
  const totals = Object.fromEntries(SENDERS.map((name) => [name, []]));
  for (;;) {
    const batch = await host.api.receive('Caller', { max: 1000 });
    if (!batch) break;
    for (const { conversation, body } of batch.messages) totals[conversation].push(Number(body));
    await host.api.commit('Caller', { lock: batch.lock });
  }
  for (const name of SENDERS) expect(totals[name]).toEqual(createRange(sent[name]).map((n) => (n * (n + 1)) / 2));
}, 240_000);
