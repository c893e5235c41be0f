import { expect, test } from 'vitest';
import { formatLogLine } from '../../src/adapters/cloudwatch/report.ts';
import {
  buildAddMessages,
  counter,
  counterContract,
  openConversation,
  serveCounter,
  startCounterKit,
} from '../../test-support/counter-fixture.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { getEvents } from '../../test-support/test-kit.ts';

async function sweepAndGetAges(kit) {
  kit.events.length = 0;
  await kit.broker.runSweep();
  return getEvents(kit, 'queue_age');
}

const TWO_HOURS = [{ queue: 'Counter', seconds: 7200 }];

test("is the oldest message's age, even just after a commit on its group", async () => {
  const kit = await startCounterKit();
  await openConversation(kit).sendAll(buildAddMessages(...createIndexRange(500)));
  await kit.advance('2h');
  await kit.api.commit('Counter', { lock: (await kit.api.receive('Counter', {})).lock });
  expect(await sweepAndGetAges(kit)).toMatchObject(TWO_HOURS);
});

test('finds an old message whose group is ordered after many newer ones', async () => {
  const kit = await startCounterKit();
  const conversation = openConversation(kit);
  await Promise.all([1, 2].map((n) => conversation.send('Add', { n })));
  await kit.advance('2h');
  for (const n of createIndexRange(40)) await openConversation(kit, { targetGroup: `new${n}` }).send('Add', { n });
  await kit.api.commit('Counter', { lock: (await kit.api.receive('Counter', { group: 'g' })).lock });
  expect(await sweepAndGetAges(kit)).toMatchObject(TWO_HOURS);
});

test.each([
  ['a paused queue', (kit) => kit.admin.pause('Counter').then(() => kit.activate(serveCounter()))],
  ['a message under a long lock', (kit) => kit.api.receive('Counter', { lockFor: '12h' })],
  ['a message that keeps failing', (kit) => kit.activate(serveCounter({ Add: () => Promise.reject(new Error('No')) }))],
])('is reported for %s', async (_, arrange) => {
  const kit = await startCounterKit();
  await openConversation(kit).send('Add', { n: 1 });
  await arrange(kit);
  await kit.advance('2h');
  expect(await sweepAndGetAges(kit)).toMatchObject(TWO_HOURS);
});

test('is not reported for an empty queue', async () => {
  const kit = await startCounterKit(serveCounter());
  await openConversation(kit).send('Add', { n: 1 });
  await kit.advance('2h');
  expect(await sweepAndGetAges(kit)).toEqual([]);
});

test("is left out of the alarm's metric while a queue waits for its schedule", async () => {
  const kit = await startCounterKit(serveCounter({}, { activation: { schedule: { cron: '0 0 29 2 *' } } }));
  await openConversation(kit).send('Add', { n: 1 });
  await kit.advance('2h');
  const events = await sweepAndGetAges(kit);
  expect(events).toMatchObject(TWO_HOURS);
  expect(JSON.parse(formatLogLine('main', events[0], 0))._aws.CloudWatchMetrics[0].Dimensions).toEqual([
    ['broker', 'queue'],
  ]);
});

test('follows the oldest message from one sweep to the next, as messages are committed and taken', async () => {
  const kit = await startCounterKit();
  const conversation = openConversation(kit);
  for (const n of createIndexRange(3)) await conversation.send('Add', { n }).then(() => kit.advance('1h'));
  expect(await sweepAndGetAges(kit)).toMatchObject([{ seconds: 3 * 3600 }]);
  const { lock, messages } = await kit.api.receive('Counter', {});
  await kit.api.commit('Counter', { lock });
  expect(await sweepAndGetAges(kit)).toMatchObject(TWO_HOURS);
  const target = kit.as(counter).reopen(messages[0].conversation, counterContract);
  await target.receive();
  expect(await sweepAndGetAges(kit)).toMatchObject([{ seconds: 3600 }]);
  await target.receive();
  expect(await sweepAndGetAges(kit)).toEqual([]);
});
