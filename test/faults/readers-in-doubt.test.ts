import { expect, onTestFinished, test, vi } from 'vitest';
import { contract, serve, service } from '../../src/index.ts';
import { StoreError } from '../../src/ports/store.ts';
import { sleep } from '../../src/util/sleep.ts';
import { startTestKit } from '../../test-support/test-kit.ts';
import { interceptWrites } from '../../test-support/wrap-ports.ts';

const pay = contract('Pay', { Charge: { sentBy: 'initiator', replies: ['Paid'] }, Paid: { sentBy: 'target' } });
const bank = service('Bank', { accepts: [pay] });
const shop = service('Shop', { initiates: [pay] });

test('a direct client gets the reply whose commit applied while the database gave no response', async () => {
  let remainingFailures = 0;
  const kit = await startTestKit({
    services: [shop],
    handlers: [serve(bank, { Charge: (_, ctx) => ctx.reply('Paid') })],
    wrapPorts: (ports) => ({
      ...ports,
      // Retry backoffs pass no signal, so they are skipped. Long polls still wait.
      sleep: (ms, signal) => sleep(signal ? ms : 0, signal),
      ...interceptWrites(ports, async (changes, apply) => {
        if (remainingFailures === 0) return apply();
        const isShopCommit = changes.some(({ key }) => key.partition.startsWith('E#Shop'));
        if (!isShopCommit) return apply();
        if (remainingFailures-- === 8) await apply();
        throw new StoreError('unknown', 'No response.');
      }),
    }),
  });
  const conversation = kit.as(shop).conversation(bank, pay);
  await conversation.send('Charge');
  await kit.settle();
  remainingFailures = 8;
  await expect(conversation.receive()).rejects.toMatchObject({ code: 'unavailable' });
  expect(await conversation.receive()).toMatchObject({ type: 'Paid' });
});

test('a pulling handler that hangs on the embedded host stops renewing its lock at its timeout', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  let callCount = 0;
  const Charge = (_, ctx) => (++callCount === 1 ? new Promise(() => {}) : ctx.reply('Paid'));
  const kit = await startTestKit({
    services: [shop],
    handlers: [serve(bank, { Charge }, { activation: { mode: 'pull', timeout: 1 }, onError() {} })],
  });
  const conversation = kit.as(shop).conversation(bank, pay);
  const sent = await conversation.send('Charge');
  for (let second = 0; second < 20; second++) {
    await kit.advance('1s');
    await vi.advanceTimersByTimeAsync(1000);
    await conversation.status(sent);
  }
  expect(await conversation.status(sent)).toEqual({ status: 'processed' });
});
