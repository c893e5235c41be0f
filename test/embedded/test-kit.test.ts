import { expect, test } from 'vitest';
import { testKit } from '../../src/testing.ts';
import { startTestKit } from '../../test-support/test-kit.ts';
import { caller, handler } from './counter-app.ts';

const catalog = { services: { Shop: {}, Depot: { contracts: ['DEFAULT'] } } };
const order = { begin: { to: 'Depot', conversation: 'c', messages: [{ body: '1' }] } };

test.each(['push', 'pull'])('settle waits until a handler in %s mode has processed every message', async (mode) => {
  const kit = await startTestKit({ services: [caller], handlers: [{ handler, mode, maxReaders: 3 }] });
  const groups = Array.from({ length: 20 }, (_, index) => `g${index}`);
  const actions = groups.map((targetGroup) => ({ begin: { to: 'Counter', targetGroup, messages: [{ body: '7' }] } }));
  await kit.api.transact('Caller', { actions: actions.slice(0, 10) });
  await kit.api.transact('Caller', { actions: actions.slice(10) });
  await kit.settle();
  for (const group of groups) expect(await kit.api.getState('Counter', group)).toEqual({ state: '{"total":7}' });
});

test('advance runs each timer at its own time, over ten years, past a message that nobody reads', async () => {
  const firedTimers = [];
  function handleShopBatch({ messages: [{ body }] }) {
    firedTimers.push([body.name, new Date(kit.now()).toISOString()]);
    return { actions: body.name === 'weeks' ? [{ timer: { conversation: 'c', name: 'chained', after: '90s' } }] : [] };
  }
  const kit = await startTestKit({
    catalog,
    now: '2001-01-01T00:00:00Z',
    handlers: [{ queue: 'Shop', handler: handleShopBatch }],
  });
  const timers = Object.entries({ years: '9y', second: 1, weeks: '3w', never: '11y' });
  await kit.api.transact('Shop', {
    actions: [order, ...timers.map(([name, after]) => ({ timer: { conversation: 'c', name, after } }))],
  });
  await kit.advance('999ms');
  expect(firedTimers).toEqual([]);
  await Promise.all([kit.advance('5y'), kit.advance('5y')]);
  expect(firedTimers).toEqual([
    ['second', '2001-01-01T00:00:01.000Z'],
    ['weeks', '2001-01-22T00:00:00.000Z'],
    ['chained', '2001-01-22T00:01:30.000Z'],
    ['years', '2009-12-30T00:00:00.000Z'],
  ]);
  expect(new Date(kit.now()).toISOString()).toBe('2010-12-30T00:00:00.999Z');
});

test.each([
  ['throws', () => Promise.reject(new Error('out of paper')), 'out of paper'],
  ['exceeds its timeout', () => new Promise(() => {}), 'timed out'],
])('a handler that %s is reported, and retried when the clock advances', async (_, firstAttempt, error) => {
  let callCount = 0;
  const handleDepotBatch = () => (++callCount === 1 ? firstAttempt() : {});
  const kit = await startTestKit({ catalog, handlers: [{ queue: 'Depot', handler: handleDepotBatch, timeout: 1 }] });
  await kit.api.transact('Shop', { actions: [order] });
  await kit.settle();
  const failures = kit.events.filter(({ event }) => event === 'failed');
  expect(failures).toMatchObject([{ queue: 'Depot', attempts: 1 }]);
  expect((await kit.api.conversation('Depot', failures[0].conversation)).failure.error).toContain(error);
  await kit.advance('2s');
  expect(await kit.api.status('Shop', 'c', 1)).toEqual({ status: 'processed' });
});

test('an invalid time or duration is rejected', async () => {
  await expect(testKit({ now: 'soon' })).rejects.toThrow('not a date');
  const kit = await startTestKit();
  await expect(kit.advance('3 weeks')).rejects.toThrow('a duration is');
  await expect(kit.advance(-1)).rejects.toThrow('a duration is');
});

test('`await using` closes a kit at the end of its block', async () => {
  let url: string;
  {
    await using kit = await testKit();
    url = kit.url;
    expect((await fetch(`${url}/openapi.json`)).status).toBe(200);
  }
  await expect(fetch(url)).rejects.toThrow('fetch failed');
});
