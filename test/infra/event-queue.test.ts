// The real SQS client, against a server with the limits and the partial failures of SQS's API reference.
import { createHash } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createSqsScheduler } from '../../src/adapters/sqs/event-queue.ts';
import type { ScheduledEvent } from '../../src/ports/scheduler.ts';
import { createLocalConfig, startScriptedServer } from '../adapters/scripted-server.ts';

const isAllowedCodePoint = (codePoint: number): boolean =>
  [0x9, 0xa, 0xd].includes(codePoint) ||
  (codePoint >= 0x20 && codePoint <= 0xd7ff) ||
  (codePoint >= 0xe000 && codePoint <= 0xfffd) ||
  codePoint >= 0x10000;

/** `getErrorCode` fails one message: as an entry of a batch's response, or as the response to `SendMessage`. */
async function startQueue(
  getErrorCode: (event: ScheduledEvent, isBatch: boolean) => string | undefined = () => undefined,
) {
  const messages: { event: ScheduledEvent; delaySeconds: number }[] = [];
  const requestSizes: number[] = [];
  const { url } = await startScriptedServer((response, body) => {
    const request = JSON.parse(body);
    const entries = request.Entries ?? [request];
    const reject = (code: string) =>
      response.writeHead(400).end(JSON.stringify({ __type: `com.amazonaws.sqs#${code}` }));
    requestSizes.push(entries.length);
    if (entries.length > 10) return reject('TooManyEntriesInBatchRequest');
    if (new Set(entries.map(({ Id }) => Id)).size < entries.length) return reject('BatchEntryIdsNotDistinct');
    if (Buffer.byteLength(entries.map(({ MessageBody }) => MessageBody).join('')) > 1024 * 1024) {
      return reject('BatchRequestTooLong');
    }
    const [Successful, Failed] = [[], []];
    for (const { Id, MessageBody, DelaySeconds } of entries.toReversed()) {
      const event = JSON.parse(MessageBody);
      const isValid = [...MessageBody].every((character) => isAllowedCodePoint(character.codePointAt(0)));
      const Code = isValid ? getErrorCode(event, 'Entries' in request) : 'InvalidMessageContents';
      if (Code) Failed.push({ Id, Code, SenderFault: Code !== 'InternalError' });
      else {
        messages.push({ event, delaySeconds: DelaySeconds });
        Successful.push({ Id, MD5OfMessageBody: createHash('md5').update(MessageBody).digest('hex') });
      }
    }
    if (request.Entries) return response.end(JSON.stringify({ Successful, Failed }));
    return Failed[0] ? reject(Failed[0].Code) : response.end(JSON.stringify(Successful[0]));
  });
  return {
    scheduleEvent: createSqsScheduler(`${url}/000000000000/wakes`, createLocalConfig(url), () => 0),
    messages,
    requestSizes,
  };
}

const createEvents = (count: number): ScheduledEvent[] =>
  Array.from({ length: count }, (_, index) => ({ queue: `q${index}` }));

test('every UTF-16 code unit, in every field of a scheduled event, is accepted and decodes unchanged', async () => {
  const { scheduleEvent, messages } = await startQueue();
  const text = `${Array.from({ length: 0x10000 }, (_, unit) => String.fromCharCode(unit)).join(' ')} 💥\\\uffff\u{10ffff}`;
  const record = { table: 'queues', partition: text, sort: text } as const;
  const events: ScheduledEvent[] = [{ record }, { queue: text }, { peer: text }, { recovery: text }];
  for (const event of events) await scheduleEvent(0, event);
  expect(JSON.stringify(messages.map(({ event }) => event)) === JSON.stringify(events)).toBe(true);
});

test('events that are scheduled together are sent ten per request, each with its own delay', async () => {
  const { scheduleEvent, messages, requestSizes } = await startQueue();
  const events = createEvents(205);
  await Promise.all(events.map((event, index) => scheduleEvent(index * 1000, event)));
  expect(requestSizes.toSorted()).toEqual([...Array(20).fill(10), 5]);
  expect(messages.toSorted((a, b) => a.delaySeconds - b.delaySeconds)).toEqual(
    events.map((event, delaySeconds) => ({ event, delaySeconds })),
  );
});

test('a batch is split at 1 MiB of UTF-8', async () => {
  const { scheduleEvent, messages, requestSizes } = await startQueue();
  await Promise.all(Array.from({ length: 10 }, () => scheduleEvent(0, { queue: 'é'.repeat(100_000) })));
  expect([requestSizes, messages.length]).toEqual([[5, 5], 10]);
});

test('a single event is sent without waiting for a timer', async () => {
  const { scheduleEvent, requestSizes } = await startQueue();
  await scheduleEvent(0, { queue: 'loads the SDK' });
  vi.useFakeTimers({ toFake: ['setTimeout', 'setInterval', 'setImmediate'] });
  onTestFinished(() => void vi.useRealTimers());
  await scheduleEvent(0, { queue: 'q' });
  expect(requestSizes).toEqual([1, 1]);
});

test('a failed entry is sent again alone, and only its own caller gets its error', async () => {
  const { scheduleEvent, messages, requestSizes } = await startQueue(({ queue }: never, isBatch) => {
    if (queue === 'q1') return 'InvalidMessageContents';
    return queue === 'q2' && isBatch ? 'InternalError' : undefined;
  });
  const results = await Promise.allSettled(createEvents(4).map((event) => scheduleEvent(0, event)));
  expect(results.map((result) => (result.status === 'rejected' ? result.reason.name : 'sent'))).toEqual([
    'sent',
    'InvalidMessageContents',
    'sent',
    'sent',
  ]);
  expect(messages.map(({ event }) => event.queue).toSorted()).toEqual(['q0', 'q2', 'q3']);
  expect(requestSizes).toEqual([4, 1, 1]);
});

test('a rejected request fails each of its callers', async () => {
  const { url, bodies } = await startScriptedServer((response) =>
    response.writeHead(400).end(JSON.stringify({ __type: 'com.amazonaws.sqs#QueueDoesNotExist' })),
  );
  const scheduleEvent = createSqsScheduler(`${url}/000000000000/wakes`, createLocalConfig(url));
  const results = await Promise.allSettled(createEvents(3).map((event) => scheduleEvent(0, event)));
  expect(results).toMatchObject(Array(3).fill({ status: 'rejected', reason: { name: 'QueueDoesNotExist' } }));
  expect(bodies).toHaveLength(1);
});
