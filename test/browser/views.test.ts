import { expect, test } from 'vitest';
import { testKit } from '../../src/testing.ts';
import {
  activateWithKeyboard,
  expectCount,
  expectText,
  getButton,
  getLink,
  openView,
  useTestKit,
} from './page-helpers.ts';

const defaultCatalog = {
  services: { Caller: {}, Desk: { contracts: ['DEFAULT'] } },
  queues: { Desk: { targetGroups: 'named' } },
};
const startKit = (catalog = defaultCatalog) => useTestKit(testKit({ catalog }));

function beginConversation(kit, bodies, overrides) {
  const request = { to: 'Desk', targetGroup: 'g', messages: bodies.map((body) => ({ body })), ...overrides };
  return kit.api.transact('Caller', { actions: [{ begin: request }] });
}

test.each([
  ['', 'There are no services yet.'],
  ['queues', 'There are no queues yet.'],
  ['peers', 'This broker has no peers.'],
  ['queues/Nowhere', 'Nowhere".'],
  ['%E0', 'The console has no view at this address.'],
])('on an empty broker, #/%s shows an empty state or an error', async (address, text) => {
  const page = await openView(await startKit({}), address);
  await expectText(page.getByRole('main')).toContain(text);
});

test('the map refreshes queue depths, and keeps the last values after the host stops', async () => {
  const kit = await startKit();
  const page = await openView(kit);
  const desk = page.getByRole('article', { name: 'Desk' });
  await expectText(desk).toContain('0 waiting');
  await expectCount(page.locator('.edge')).toBe(2);
  await desk.getByRole('link').focus();
  await expectCount(page.locator('.edge.dimmed')).toBe(1);
  await beginConversation(kit, ['1', '2', '3']);
  await expectText(desk).toContain('3 waiting');
  await kit.close();
  await expectText(desk).toMatch(/3 waiting.*refresh failed/);
});

test('with 1,000 services the map queries only the visible ones, and a service can be found by name or by alert', async () => {
  const names = Array.from({ length: 1000 }, (_, index) => `Shop${index + 1}`);
  const kit = await startKit({
    contracts: Object.fromEntries(names.map((name) => [`${name}Orders`, { Order: { sentBy: 'initiator' } }])),
    services: Object.fromEntries(names.map((name) => [name, { contracts: [`${name}Orders`] }])),
  });
  await kit.admin.pause('Shop777');
  const page = await openView(kit, 'peers');
  const queriedQueues = new Set();
  page.on('request', (request) => request.url().endsWith('/queue') && queriedQueues.add(request.postData()));

  await activateWithKeyboard(getLink(page, 'Map'));
  await expectCount(page.getByText('0', { exact: true })).toBe(16);
  expect(queriedQueues.size).toBe(16);
  await activateWithKeyboard(getButton(page, 'Next'));
  await expectText(page.getByRole('navigation', { name: 'Pages' })).toContain('Services 17 to 32 of 1,000');
  await page.getByRole('searchbox').fill(' shop777');
  await expectText(page.locator('.service').first()).toMatch(/Shop777.*paused/);

  await activateWithKeyboard(getLink(page, 'Queues'));
  await getButton(page, 'Next').waitFor();
  await expectCount(page.getByRole('row')).toBeLessThanOrEqual(26);
  await page.getByLabel('Only those that need attention').check();
  await expect
    .poll(() => page.getByRole('table').getByRole('link').allInnerTexts(), { timeout: 90_000 })
    .toEqual(['Shop777']);
});

test("a queue's groups are paginated, and each appears once", async () => {
  const kit = await startKit();
  const groups = Array.from({ length: 30 }, (_, index) => `g${index}`);
  for (const targetGroup of groups) await beginConversation(kit, ['1'], { targetGroup });
  const page = await openView(kit, 'queues/Desk');
  const groupLinks = page.getByRole('table', { name: 'Groups', exact: true }).getByRole('link');

  await expectCount(groupLinks).toBe(25);
  const firstPage = await groupLinks.allInnerTexts();
  await activateWithKeyboard(getButton(page, 'Next'));
  await expectCount(groupLinks).toBe(5);
  expect([...firstPage, ...(await groupLinks.allInnerTexts())].sort()).toEqual(groups.sort());
});

test('bodies, state, names and errors are rendered as text, and numbers stay exact', async () => {
  const kit = await startKit();
  const markup = '<img src=x><b>bold</b>';
  const group = `${markup}/../#?%41 \u202e`;
  const body = `{"id":9223372036854775807,"rate":0.10000000000000000001,"note":"${markup}"}`;
  await beginConversation(kit, [body], { targetGroup: group, conversation: 'c' });
  await kit.api.putState('Desk', group, { state: '{"total":18446744073709551615}' });
  const { lock } = await kit.api.receive('Desk', {});
  await kit.api.rollback('Desk', { lock, error: `${markup}\u001b[31m` });

  const page = await openView(kit, 'queues/Desk');
  await activateWithKeyboard(getLink(page.getByRole('table'), markup));
  await expectText(page.getByRole('heading', { level: 1 })).toBe(`${markup}/../#?%41 \\u202e`);
  await expectText(page.locator('.json')).toBe('{ "total": 18446744073709551615 }');
  await expectCount(page.locator('main :is(img, b)')).toBe(0);

  await activateWithKeyboard(page.getByRole('table', { name: 'Conversations' }).getByRole('link'));
  await expectText(page.locator('pre.error')).toBe(`${markup}\\u001b[31m`);
  await activateWithKeyboard(page.locator('.sequence summary'));
  await expectText(page.locator('.json')).toBe(
    `{ "id": 9223372036854775807, "rate": 0.10000000000000000001, "note": "${markup}" }`,
  );
  await expectCount(page.locator('main :is(img, b)')).toBe(0);
});

test('a long conversation is found by its handle, and opens near its end', async () => {
  const kit = await startKit();
  const numbers = Array.from({ length: 40 }, (_, index) => String(index));
  await beginConversation(kit, numbers, { conversation: 'long' });
  const { lock } = await kit.api.receive('Desk', { max: 40 });
  await kit.api.commit('Desk', { lock });
  const send = { conversation: 'long', messages: [{ body: '41' }, { body: '42' }] };
  await kit.api.transact('Caller', { actions: [{ send }] });

  const page = await openView(kit, 'conversations');
  await page.getByLabel('Service').fill('Caller');
  await page.getByLabel('Its handle').fill(' long ');
  await page.keyboard.press('Enter');
  await expectText(page.locator('.sequence')).toMatch(/^Earlier messages are omitted.*#41 DEFAULT queued.*#42/);
  await page.getByLabel('Show it from the beginning').check();
  await expectText(page.locator('.sequence')).toMatch(
    /^To Desk: #1 to #40 processed, not retained.*#41 DEFAULT queued/,
  );
});

test("a peer's backlog is shown, and its side of a conversation cannot be acted on", async () => {
  const kit = await useTestKit(
    testKit({ name: 'here', catalog: { ...defaultCatalog, peers: { kiosk: {} }, routes: { Far: ['kiosk'] } } }),
  );
  await beginConversation(kit, ['1', '2'], {
    to: 'Far',
    contract: 'DEFAULT',
    conversation: 'c',
    targetGroup: undefined,
  });
  await kit.advance('1h');
  const page = await openView(kit, 'conversations/Caller/c');
  const remoteSide = page.getByRole('region', { name: 'Far, the target' });

  await expectText(page.locator('.sequence')).toMatch(/#1 DEFAULT in transit.*#2 DEFAULT in transit/);
  await expectText(page.getByRole('region', { name: 'Why' })).toContain('kiosk');
  await expectCount(remoteSide.getByRole('button')).toBe(0);
  await activateWithKeyboard(getLink(remoteSide, 'kiosk'));
  await expectText(page.getByRole('row').last()).toMatch(/kiosk.* 2 in 1 conversation/);
});

test('the color scheme follows the system setting', async () => {
  const page = await openView(await startKit());
  const getBrightness = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    const color = await page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    return Number(color.match(/\d+/)[0]);
  };
  expect(await getBrightness('light')).toBeGreaterThan(200);
  expect(await getBrightness('dark')).toBeLessThan(50);
});
