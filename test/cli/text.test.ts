import { expect, test } from 'vitest';
import { formatTable } from '../../src/cli/output.ts';
import { formatDuration } from '../../src/protocol/admin/format.ts';
import { buildSayMessages, createShopFixture } from '../../test-support/shop-fixture.ts';

const UNSAFE_TEXT = '\x1b[2J\x9b1m\u202e\r\nFORGED';

test('control characters in bodies, names and errors are escaped by every command', async () => {
  const { api, admin, transact, begin, failMessage, runCommand } = await createShopFixture();
  await api.putState('stock', UNSAFE_TEXT, { state: JSON.stringify(UNSAFE_TEXT) });
  const body = `{\r\n"a":${JSON.stringify(UNSAFE_TEXT)}}`;
  const handle = await begin(
    'order',
    [
      { type: 'Say', body },
      { type: 'Say', body },
    ],
    { targetGroup: UNSAFE_TEXT },
  );
  await transact('Shop', { timer: { conversation: 'order', name: UNSAFE_TEXT, after: '1h' } });
  await failMessage(handle, UNSAFE_TEXT);
  await admin.skip('Stock', handle);
  await failMessage(handle, UNSAFE_TEXT);

  const queueCommands = [
    'queues stock',
    'groups stock',
    'blocked stock',
    'peek stock',
    'set-aside stock',
    'why stock',
    'tail stock --for 0',
  ];
  const conversationCommands = [
    'show Shop order',
    'history Shop order',
    `skip Stock ${handle}`,
    'receive shop',
    `move Stock ${handle} g`,
  ];
  for (const args of [
    ...[...queueCommands, ...conversationCommands].map((line) => line.split(' ')),
    ['groups', 'stock', '--group', UNSAFE_TEXT],
  ]) {
    for (const flags of [[], ['--json']]) {
      const { out, err } = await runCommand([...args, ...flags]);
      expect(out + err, args[0]).toContain('FORGED');
      expect(out + err, args[0]).not.toMatch(/[^\P{Cc}\n]|\u202e|^FORGED/mu);
    }
  }
  expect(JSON.parse((await runCommand('peek stock --json')).out)).toMatchObject({
    group: UNSAFE_TEXT,
    body: { a: UNSAFE_TEXT },
  });
});

test('prints the session that the docs quote', async () => {
  const { kit, admin, begin, quarantine, runCommand } = await createShopFixture();
  const handle = await begin('order-1', [{ type: 'Ask', body: '{"seats":-4}' }, ...buildSayMessages('hurry')], {
    targetGroup: 'concert-42',
  });
  await quarantine(handle, 'RangeError: seats must be positive');
  await kit.advance('5m');
  await admin.pause('shop');
  const printed = [];
  for (const line of ['queues', 'why stock', 'show Shop order-1'])
    printed.push(`$ parley ${line}\n${(await runCommand(line)).out}`);
  const randomId = handle.slice(1, -1);
  const text = printed.join('\n').replaceAll(randomId, 'Qx3hGm0aT1vZ8kLp');
  await expect(text).toMatchFileSnapshot('session.txt');
});

test('aligns columns by display width', () => {
  expect(
    formatTable([
      ['東京', 'a'],
      ['e\u0301', undefined],
      ['Leeds', 0],
    ]),
  ).toEqual(['東京   a', 'e\u0301      -', 'Leeds  0']);
});

test('formats a duration in its two largest units', () => {
  expect([0, 0.4, 59.6, 61, 3600, 3659, 90_000].map(formatDuration)).toEqual([
    '0s',
    '0s',
    '1m',
    '1m 1s',
    '1h',
    '1h',
    '1d 1h',
  ]);
});
