import { expect, test } from 'vitest';
import { inventory } from '../../examples/box-office/services.ts';
import { quarantineOrder, startBoxOffice } from './box-office-fixture.ts';
import {
  activateWithKeyboard,
  expectCount,
  expectText,
  getButton,
  getLink,
  openView,
  useTestKit,
} from './page-helpers.ts';

// Every step in these tests uses the keyboard.

async function openQuarantinedOrder(address = 'conversations/BoxOffice/order-1') {
  const kit = await useTestKit(startBoxOffice());
  const conversation = await quarantineOrder(kit, 'order-1');
  const page = await openView(kit, address);
  const side = page.getByRole('region', { name: 'Inventory, the target' });
  const listDeadLetterSequences = async () =>
    (await kit.admin.setAside('Inventory')).messages.map(({ sequence }) => sequence);
  return {
    kit,
    conversation,
    page,
    side,
    listDeadLetterSequences,
    dialog: page.getByRole('dialog'),
    outcome: page.getByRole('status'),
  };
}
const repairState = (kit) => kit.queue(inventory).setState('gala', { next: 7, left: 94 });

test('the map links to a quarantined conversation, and a retry clears it once the cause is fixed', async () => {
  const { kit, conversation, page, side } = await openQuarantinedOrder('');
  await activateWithKeyboard(getLink(page.getByRole('article', { name: 'Inventory' }), '1 quarantined'));
  await expectText(page.getByRole('region', { name: 'Why' })).toContain((await kit.admin.why('Inventory')).summary);
  await activateWithKeyboard(getLink(page, 'Open the conversation'));
  await expectText(side).toMatch(/quarantined.*Failed 3 times.*does not match its schema/);
  await expectText(page.getByRole('listitem').nth(4)).toMatch(/To Inventory: #3 RequestSeats quarantined/);

  await repairState(kit);
  await activateWithKeyboard(getButton(side, 'Retry'));
  await expectText(page.getByRole('main')).toMatch(/To BoxOffice: #4 SeatsGranted in reply to #4 queued/);
  await expectText(side).not.toContain('quarantined');
  expect(await conversation.receive()).toMatchObject({ body: { from: 7, count: 6 } });
});

test('a skip requires confirmation, which neither Enter nor Escape gives', async () => {
  const { page, side, dialog, outcome, listDeadLetterSequences } = await openQuarantinedOrder();
  for (const key of ['Enter', 'Escape']) {
    await activateWithKeyboard(getButton(side, 'Skip…'));
    await expectText(dialog).toContain('Skip RequestSeats #3?');
    await page.keyboard.press(key);
    await expectCount(page.locator('dialog')).toBe(0);
    await expectText(page.locator(':focus')).toBe('Skip…');
  }
  expect(await listDeadLetterSequences()).toEqual([]);

  await activateWithKeyboard(getButton(side, 'Skip…'));
  await activateWithKeyboard(getButton(dialog, 'Skip'));
  await expectText(outcome).toBe('Skipped RequestSeats #3.');
  await expectText(page.getByRole('main')).toMatch(/#3 RequestSeats set aside: skipped.*parley\.Undelivered/);
  expect(await listDeadLetterSequences()).toEqual([3]);
});

test('a skip that is confirmed late does not skip the next message', async () => {
  const { kit, side, dialog, outcome, listDeadLetterSequences } = await openQuarantinedOrder();
  await activateWithKeyboard(getButton(side, 'Skip…'));
  const { far } = await kit.admin.inspect('BoxOffice', 'order-1');
  await kit.admin.skip(far.service, far.conversation);
  await kit.advance('1m');
  await expectText(side.page().locator('.sequence')).toContain('#4 RequestSeats quarantined');

  await activateWithKeyboard(getButton(dialog, 'Skip'));
  await expectText(outcome).toMatch(/^Skip failed/);
  expect(await listDeadLetterSequences()).toEqual([3]);
});

test.each([
  ['', { type: 'parley.End' }],
  ['Cancelled', { type: 'parley.Error', body: { code: 'ended_by_operator', description: 'Cancelled' } }],
])('an end with the error %j requires confirmation, and notifies the other side', async (error, expectedMessage) => {
  const { conversation, side, dialog, outcome, listDeadLetterSequences } = await openQuarantinedOrder();
  await activateWithKeyboard(getButton(side, 'End…'));
  await dialog.getByRole('textbox').fill(error);
  expect(await listDeadLetterSequences()).toEqual([]);
  await activateWithKeyboard(getButton(dialog, 'End'));

  await expectText(outcome).toMatch(/^Ended Inventory's side/);
  await expectCount(side.getByRole('button')).toBe(0);
  expect(await listDeadLetterSequences()).toEqual([3, 4]);
  const received = [await conversation.receive(), await conversation.receive(), await conversation.receive()];
  expect(received).toMatchObject([{ type: 'parley.Undelivered' }, { type: 'parley.Undelivered' }, expectedMessage]);
});

test('"Retry all" retries every blocked conversation of a queue', async () => {
  const { kit, page, outcome } = await openQuarantinedOrder('queues/Inventory');
  await quarantineOrder(kit, 'order-2');
  await activateWithKeyboard(getLink(page, 'Blocked 2'));
  await expectCount(getButton(page, 'Retry')).toBe(2);
  await repairState(kit);
  await activateWithKeyboard(getButton(page, 'Retry all'));
  await expectText(outcome).toBe('Retrying 2 conversations now.');
  await expectText(page.getByRole('main')).toContain('Blocked 0 Waiting 0');
});

test('a dead letter can be resent or erased, each after confirmation', async () => {
  const { kit, page, dialog, outcome, listDeadLetterSequences } =
    await openQuarantinedOrder('queues/Inventory/set-aside');
  const { far } = await kit.admin.inspect('BoxOffice', 'order-1');
  for (const _ of [3, 4]) {
    await kit.admin.skip(far.service, far.conversation);
    await kit.advance('1m');
  }
  await repairState(kit);
  const getRow = (text) => page.getByRole('row').filter({ hasText: text });
  await expectCount(getRow('skipped')).toBe(2);

  await activateWithKeyboard(getButton(getRow('#4'), 'Erase…'));
  await activateWithKeyboard(getButton(dialog, 'Erase'));
  await expectText(outcome).toBe('Erased RequestSeats #4.');
  expect(await listDeadLetterSequences()).toEqual([3]);

  await activateWithKeyboard(getButton(getRow('#3'), 'Resend…'));
  await activateWithKeyboard(getButton(dialog, 'Resend'));
  await expectText(page.getByRole('main')).toContain('Nothing has been set aside.');
  await expect.poll(() => kit.queue(inventory).state('gala')).toEqual({ next: 13, left: 88 });
});

test('a queue is paused and resumed', async () => {
  const { kit, page, dialog } = await openQuarantinedOrder('queues/Inventory');
  await activateWithKeyboard(getButton(page, 'Pause…'));
  await activateWithKeyboard(getButton(dialog, 'Pause'));
  await expectText(page.getByRole('region', { name: 'Why' })).toContain('paused');
  await activateWithKeyboard(getButton(page, 'Resume'));
  await getButton(page, 'Pause…').waitFor();
  expect((await kit.admin.queue('Inventory')).paused).toBe(false);
});
