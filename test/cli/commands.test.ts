import { expect, test } from 'vitest';
import { runCli } from '../../test-support/cli.ts';
import { createTempFile } from '../../test-support/processes.ts';
import { createRange } from '../../test-support/ranges.ts';
import { buildSayMessages, createShopFixture } from '../../test-support/shop-fixture.ts';

const parseJsonLines = ({ out }) =>
  out
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

test('apply prints the changes, and requires confirmation unless all are additions', async () => {
  const { admin, runCommand } = await createShopFixture();
  const addingCatalog = createTempFile('adds.yaml', '\ufeffservices:\r\n  Till: {}\r\n');
  expect((await runCommand(['apply', addingCatalog, '--dry-run'])).out).toMatch(/added +services\.Till/);
  expect((await admin.catalog()).services.Till).toBeUndefined();
  expect(await runCommand(['apply', addingCatalog])).toMatchObject({
    code: 0,
    err: expect.stringContaining('services.Till'),
  });
  expect((await runCommand(['apply', addingCatalog])).out).toBe('Nothing to change: the catalog is at version 2.\n');

  const retiringCatalog = createTempFile('retires.yaml', 'services:\n  Till: null\n');
  expect(await runCommand(['apply', retiringCatalog])).toMatchObject({
    code: 2,
    err: expect.stringMatching(/retired +services\.Till.*Add --yes/s),
  });
  expect((await admin.catalog()).services.Till).toBeDefined();
  await runCommand(['apply', retiringCatalog], { answer: 'YES' });
  expect((await admin.catalog()).services.Till).toBeUndefined();

  for (const [name, flags] of [
    ['live.yaml', []],
    ['live.json', ['--json']],
  ]) {
    const exportedCatalog = createTempFile(name, (await runCommand(['catalog', ...flags])).out);
    expect((await runCommand(['apply', exportedCatalog])).out).toContain('Nothing to change');
  }
});

test('apply reports the line of a validation error, whether the CLI or the broker detects it', async () => {
  const { runCommand } = await createShopFixture();
  const invalidField = createTempFile('shape.yaml', 'queues:\n  till:\n    maxAtempts: 3\n');
  expect(await runCommand(['apply', invalidField])).toMatchObject({
    code: 1,
    err: expect.stringContaining(`${invalidField}:3: `),
  });
  const invalidReference = createTempFile('reference.yaml', '# Tills\nservices:\n  Till:\n    contracts: [Tlak]\n');
  expect((await runCommand(['apply', invalidReference])).err).toMatch(/reference\.yaml:4: .*Did you mean "Talk"/);
});

test('send, receive and status preserve the exact body', async () => {
  const { runCommand } = await createShopFixture();
  const beginCommand =
    'send Shop --to Stock --target-group g --conversation order --type Say --key once {"n":12345678901234567890}';
  expect((await runCommand(beginCommand)).out).toBe('Sent message 1 on conversation order.\n');
  expect((await runCommand(beginCommand)).out).toBe('Sent message 1 on conversation order.\n');
  const sendArgs = ['send', 'Shop', '--conversation', 'order', '--type'];
  await runCommand([
    ...sendArgs,
    'Say',
    '--file',
    createTempFile('body.json', Buffer.from('\ufeff{\r\n"é": 1.50}\r\n', 'utf16le')),
  ]);
  await runCommand([...sendArgs, 'Text', '--text', 'say "hi"']);
  await runCommand([...sendArgs, 'Bytes', '--binary', '--file', '-'], { input: [0xff, 0] });
  expect(await runCommand([...sendArgs, 'Text', '--text', '--file', '-'], { input: [0xe9] })).toMatchObject({
    code: 1,
    err: expect.stringContaining('not UTF-8'),
  });
  expect((await runCommand([...sendArgs, 'Say', '{oops'])).err).toContain('not valid JSON at position 1');
  expect((await runCommand([...sendArgs, 'Say', '--target-group', 'g', '1'])).err).toContain(
    '--target-group is for a new conversation',
  );
  expect((await runCommand('status Shop order')).out).toBe('Message 4: queued\n');

  expect((await runCommand('receive stock --max 9', { answer: '' })).code).toBe(2);
  expect((await runCommand('receive stock --max 9 --yes', { onOutput: () => false })).err).toContain('were released');
  const received = await runCommand('receive stock --max 9 --yes --json');
  expect(received.out).toContain('"body":{"n":12345678901234567890}');
  expect(
    parseJsonLines(received)
      .slice(1)
      .map(({ body }) => body),
  ).toEqual([{ é: 1.5 }, 'say "hi"', '/wA=']);
  expect(parseJsonLines(await runCommand('status Shop order 1 --json'))).toEqual([
    { sequence: 1, status: 'processed' },
  ]);
  expect((await runCommand('receive stock')).code).toBe(5);
});

test('destructive commands write nothing without confirmation', async () => {
  const { kit, api, admin, begin, failMessage, runCommand, calls } = await createShopFixture({
    functions: { handler() {} },
  });
  const handle = await begin('order', buildSayMessages(1, 2, 3));
  await failMessage(handle, 'boom');
  await admin.skip('Stock', handle);
  await failMessage(handle, 'boom');
  await begin('held', buildSayMessages(1));
  await api.receive('stock', { group: 'held' });
  await admin.pause('stock');
  await admin.setActivation('stock', { target: 'handler' });
  await kit.settle();
  calls.writes = 0;
  const commandLines = [
    ...[`skip Stock ${handle}`, `resend Stock ${handle} 1`, `erase Stock ${handle} 1`, 'erase --queue stock'],
    ...[
      'end Shop order',
      'erase Shop order --force',
      'move Shop order g',
      'unlock stock --group held',
      'deactivate stock',
    ],
  ];
  for (const line of commandLines) {
    expect(await runCommand(line), line).toMatchObject({ code: 2, out: '', err: expect.stringContaining('Add --yes') });
    expect(await runCommand(line, { answer: 'yeah no' }), line).toMatchObject({
      code: 2,
      err: expect.stringContaining('[y/N]'),
    });
  }
  expect(calls.writes).toBe(0);
});

test('skips, resends, moves, ends and erases', async () => {
  const { api, admin, begin, failMessage, receiveAndCommit, runCommand } = await createShopFixture();
  const handle = await begin('order', buildSayMessages('bad', 'good'));
  await failMessage(handle, 'boom');
  expect((await runCommand('skip Shop order')).err).toContain(`The other side is: parley skip Stock ${handle}`);
  const skipped = await runCommand(`skip Stock ${handle} -y`);
  expect(skipped.err).toContain('Message 1, Say from Shop: "bad"\nLast error: boom');
  expect((await runCommand(`${/parley (.*)/.exec(skipped.out)[1]} -y`)).out).toContain('parley status Shop order 3');
  await runCommand(`move Stock ${handle} elsewhere -y`);
  expect((await admin.peek('stock', { group: 'elsewhere' })).messages.map(({ body }) => body)).toEqual([
    '"good"',
    '"bad"',
  ]);

  const { lock, messages } = await api.receive('shop', {});
  await api.commit('shop', { lock, unhandled: [messages[0].id] });
  const [name] = /id:\S+/.exec((await runCommand('set-aside shop')).out);
  expect((await runCommand(`erase Shop order ${name} -y`)).out).toBe('Erased it.\n');

  expect((await runCommand(`end Stock ${handle} --error Closed -y`)).err).toContain(
    '2 unread messages, which will be set aside',
  );
  expect((await receiveAndCommit('shop')).at(-1).body).toBe('{"code":"ended_by_operator","description":"Closed"}');
  expect((await runCommand('erase --queue stock --older-than 100y -y')).out).toBe('Erased 0 messages.\n');
  expect((await runCommand('erase --queue stock --reason discarded -y')).out).toBe('Erased 2 messages.\n');
  expect((await runCommand('erase Shop order -y')).err).toContain('add --force');
  await runCommand('end Shop order -y');
  expect((await runCommand('erase Shop order -y')).code).toBe(0);
  expect(await runCommand('show Shop order --json')).toMatchObject({
    code: 1,
    out: '',
    err: expect.stringContaining('"code":"unknown_conversation"'),
  });
});

test('activate updates the given options, and keeps the rest', async () => {
  const { admin, runCommand } = await createShopFixture({ functions: { fn() {} } });
  const getActivation = async () => (await admin.queue('stock')).activation;
  expect((await runCommand('activate stock --max 5')).err).toContain('--target is required');
  await runCommand(['activate', 'stock', '--target', 'fn', '--max', '5', '--cron', '0 2 * * *']);
  await runCommand('activate stock --max-readers 3 --for 1h');
  expect(await getActivation()).toMatchObject({
    target: 'fn',
    max: 5,
    maxReaders: 3,
    schedule: { cron: '0 2 * * *', for: '1h' },
  });
  await runCommand('activate stock --no-schedule');
  expect(await getActivation()).toEqual({ target: 'fn', mode: 'push', max: 5, maxReaders: 3, timeout: 30 });
  await runCommand('deactivate stock -y');
  expect(await getActivation()).toBeUndefined();
});

test('lists are limited by default, note that there are more items, and are complete with --all', async () => {
  const { begin, runCommand } = await createShopFixture();
  await begin('a', buildSayMessages(...createRange(1000)));
  await begin('b', buildSayMessages(...createRange(200)));
  const limited = await runCommand('peek stock');
  expect([limited.out.split('\n').length, limited.err]).toEqual([52, expect.stringContaining('add --all')]);
  const complete = await runCommand('peek stock --all --json');
  expect([new Set(parseJsonLines(complete).map(({ id }) => id)).size, complete.err]).toEqual([1200, '']);
  expect(parseJsonLines(await runCommand('history Shop b --limit 120 --json'))).toHaveLength(120);
  expect(await runCommand('blocked stock --json')).toEqual({ code: 0, out: '', err: '' });
});

test('tail prints a message when it is queued and when it is processed', async () => {
  const { kit, begin, receiveAndCommit, runCommand } = await createShopFixture({ stock: { retention: '1h' } });
  await begin('order', buildSayMessages('hello'));
  const { out } = await runCommand('tail stock', {
    async onOutput(text) {
      if (text.includes('processed')) return false;
      await receiveAndCommit('stock');
      await kit.advance('3s');
    },
  });
  expect(out).toMatch(/^.* Say +queued +"hello"\n.* Say +processed +"hello"\n$/);
  expect(await runCommand('tail shop --for 0')).toEqual({ code: 0, out: '', err: 'Following shop.\n' });
});

test('exits with code 3 when the broker is unreachable', async () => {
  const { kit } = await createShopFixture();
  await kit.close();
  expect(await runCli(kit.url, 'queues')).toMatchObject({ code: 3, err: expect.stringContaining('No response came') });
});
