import { describe, expect, test } from 'vitest';
import { createBroker } from '../../src/broker/broker.ts';
import { PROBE_INTERVAL_MS } from '../../src/broker/delivery/outcomes.ts';
import { clerk, counter, openConversation, serveCounter, startCounterKit } from '../../test-support/counter-fixture.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { startTestKit } from '../../test-support/test-kit.ts';
import { interceptWrites } from '../../test-support/wrap-ports.ts';

const POISON = -1;

describe.each(['push', 'pull'])('with a %s reader', (mode) => {
  async function createOutageFixture() {
    const dependency = { isDown: false };
    /** The times at which each poison conversation was tried, in minutes. */
    const poisonAttempts = new Map();
    const Add = ({ body, conversation }, ctx) => {
      if (body.n === POISON) {
        poisonAttempts.set(conversation, [...(poisonAttempts.get(conversation) ?? []), kit.now() / 60_000]);
        throw new Error('Malformed order');
      }
      if (dependency.isDown) throw new Error(`No response for ${conversation}`);
      ctx.state.n += body.n;
    };
    const kit = await startCounterKit(serveCounter({ Add, Note() {} }, { activation: { mode } }));
    const send = (n) => openConversation(kit).send('Add', { n });
    const getTotal = async () => (await kit.queue(counter).state('g'))?.n ?? 0;
    return { kit, dependency, poisonAttempts, send, getTotal };
  }

  test.each([
    ['with no new message', async () => {}],
    ['while messages of another type succeed throughout', (kit) => openConversation(kit).send('Note', 1)],
  ])('conversations that an outage quarantined recover within two minutes, %s', async (_, sendOther) => {
    const { kit, dependency, send, getTotal } = await createOutageFixture();
    dependency.isDown = true;
    for (const _index of createIndexRange(5)) await send(1);
    for (const _step of createIndexRange(5)) await sendOther(kit).then(() => kit.advance('5m'));
    expect((await kit.admin.queue('Counter')).quarantined.count).toBe(5);

    dependency.isDown = false;
    await kit.advance('2m');
    expect(await getTotal()).toBe(5);
  });

  test('after an outage of hours, the first success starts the recovery', async () => {
    const { kit, dependency, send, getTotal } = await createOutageFixture();
    dependency.isDown = true;
    for (const _ of createIndexRange(3)) await send(1);
    await kit.advance('3h');
    dependency.isDown = false;
    await send(1);
    await kit.advance('2m');
    expect(await getTotal()).toBe(4);
  });

  test('poison messages are tried only every 15 minutes, through an outage and its recovery', async () => {
    const { kit, dependency, poisonAttempts, send, getTotal } = await createOutageFixture();
    for (const _ of createIndexRange(3)) await send(POISON);
    await kit.advance('1s');
    await send(1);
    await kit.advance('10m');
    dependency.isDown = true;
    for (const _ of createIndexRange(3)) await send(1);
    await kit.advance('25m');
    dependency.isDown = false;
    await kit.advance('2m');
    expect(await getTotal()).toBe(4);

    await kit.advance('5m');
    const getLastGaps = (times) => times.slice(10).map((time, index) => Math.round(time - times[index + 9]));
    expect([...poisonAttempts.values()].map(getLastGaps)).toEqual(createIndexRange(3).map(() => [15, 15]));
  });
});

test('a single quarantined conversation is treated as a poison message', async () => {
  let attemptCount = 0;
  const kit = await startCounterKit(
    serveCounter({ Add: () => Promise.reject(new Error(`Attempt ${++attemptCount}`)) }),
  );
  await openConversation(kit).send('Add', { n: 1 });
  await kit.advance('23m');
  expect(attemptCount).toBe(10);
  await kit.advance('1m');
  expect(attemptCount).toBe(11);
});

test.each([
  ['finish in order', [0, 1]],
  ['finish in reverse order', [1, 0]],
  ['never finish', []],
])('a successful probe ends every quarantine when two overlapping checks %s', async (_, resumeOrder) => {
  let hostPorts: Parameters<typeof createBroker>[0];
  const kit = await startTestKit({
    services: [counter, clerk],
    wrapPorts(ports) {
      hostPorts = ports;
      return {
        ...ports,
        // The test runs the recovery checks itself.
        async scheduleEvent(time, event) {
          if (!('recovery' in event)) await ports.scheduleEvent(time, event);
        },
      };
    },
  });
  for (const _index of createIndexRange(2)) await openConversation(kit).send('Add', { n: 1 });
  const failingHandler = serveCounter({ Add: () => Promise.reject(new Error('No response')) });
  for (const attemptIndex of createIndexRange(10)) {
    if (attemptIndex > 0) await kit.advance('5m');
    await failingHandler.drain(kit.connection);
  }
  expect((await kit.admin.queue('Counter')).quarantined.count).toBe(2);

  /** Runs a check in another process, up to the write of its result. The returned function finishes it. */
  async function startCheck(clockOffsetMs: number): Promise<() => Promise<void>> {
    const [paused, resumed] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    let monitorWriteCount = 0;
    const check = createBroker({
      ...hostPorts,
      now: () => hostPorts.now() + clockOffsetMs,
      scheduleEvent: async () => {},
      ...interceptWrites(hostPorts, async (changes, apply) => {
        // The first write of only the monitor is the claim.
        if (changes.every(({ key }) => key.partition === 'M#Counter') && ++monitorWriteCount === 2) {
          paused.resolve();
          await resumed.promise;
        }
        return apply();
      }),
    }).handleScheduledEvent({ recovery: 'Counter' });
    await Promise.race([paused.promise, check]);
    return () => {
      resumed.resolve();
      return check;
    };
  }

  const finishChecks = [await startCheck(PROBE_INTERVAL_MS)];
  // The probe succeeds, which makes the second check due.
  await serveCounter().drain(kit.connection);
  expect(await kit.queue(counter).state('g')).toEqual({ n: 1 });
  finishChecks.push(await startCheck(1));
  for (const index of resumeOrder) await finishChecks[index]();

  await kit.advance('1m');
  await kit.broker.runSweep();
  await serveCounter().drain(kit.connection);
  expect(await kit.queue(counter).state('g')).toEqual({ n: 2 });
});
