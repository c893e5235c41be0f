import { equal } from 'node:assert';
import { importScripts } from '../../src/importer/import-scripts.ts';
import { sleep } from '../../src/util/sleep.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { withEmbeddedHost } from './environment.ts';
import { FeatureFixture, type FeatureTimer, featureCatalog, measureMedianMs, measureMs } from './feature-fixture.ts';
import { host } from './host.ts';
import { libraryFeatures } from './library-features.ts';

const features: Record<string, [typicalSize: number, FeatureTimer]> = {
  'Status of the last of N waiting messages': [
    1000,
    async (fixture, size) => {
      const handle = await fixture.beginConversation(size);
      return measureMedianMs(async () => equal((await fixture.api.status('From', handle, size)).status, 'queued'));
    },
  ],
  'Send, receive and commit N messages at once': [
    100,
    async (fixture, size) => {
      const handle = await fixture.beginConversation();
      return measureMedianMs(() => fixture.send(handle, size).then(() => fixture.consume('To', handle, size, 'Note')));
    },
  ],
  'Begin N conversations in one transaction': [
    3,
    (fixture, size) =>
      measureMedianMs(() =>
        fixture.transact('From', ...createIndexRange(size).map(() => ({ begin: fixture.buildBegin().begin }))),
      ),
  ],
  'Receive and commit with N KB of state': [
    6,
    async (fixture, size) => {
      const group = await fixture.beginConversation(15);
      return measureMedianMs(async () => {
        const { lock } = await fixture.receive('To', { group });
        await fixture.api.commit('To', { lock, state: JSON.stringify(fixture.takeOrders(Math.floor(size * 3.5))) });
      });
    },
  ],
  'Reply to one of N open requests': [
    100,
    async (fixture, size) => {
      const handle = await fixture.beginConversation(size, 'Ask');
      const conversation = await fixture.getTargetHandle(handle);
      await fixture.consume('To', handle, size, 'Ask');
      const buildAnswer = (round: number) => ({ type: 'Answer', body: '{}', replyTo: round + 1 });
      return measureMedianMs((round) =>
        fixture.transact('To', { send: { conversation, messages: [buildAnswer(round)] } }),
      );
    },
  ],
  ...libraryFeatures,
  'Replace one of N timers': [
    10,
    async (fixture, size) => {
      const conversation = await fixture.beginConversation();
      const setTimer = (index: number) =>
        fixture.transact('From', { timer: { conversation, name: `timer-${index % size}`, after: '1h' } });
      for (const index of createIndexRange(size)) await setTimer(index);
      return measureMedianMs(setTimer);
    },
  ],
  'Deliver N timers that are due together': [
    100,
    async (fixture, size) => {
      const handles: string[] = [];
      for (const _ of createIndexRange(size)) handles.push(await fixture.beginConversation());
      const dueAt = Date.now() + 500 + 2 * size;
      const dueTime = new Date(dueAt).toISOString();
      await Promise.all(
        handles.map((conversation) => fixture.transact('From', { timer: { conversation, at: dueTime } })),
      );
      await sleep(dueAt - Date.now());
      return measureMs(async () => {
        for (const handle of handles) await fixture.consume('From', handle, 1, 'parley.Timer');
      });
    },
  ],
  'Expire N messages and notify their sender': [
    100,
    async (fixture, size) => {
      const handle = await fixture.beginConversation(size, 'Brief');
      await sleep(1000);
      return measureMs(() => fixture.consume('From', handle, size, 'parley.Undelivered'));
    },
  ],
  'End with N unread messages: the call': [
    1000,
    async (fixture, size) => {
      const handle = await fixture.beginConversation(size);
      const conversation = await fixture.getTargetHandle(handle);
      return measureMs(() => fixture.transact('To', { end: { conversation } }));
    },
  ],
  'End with N unread messages: until every Undelivered arrives': [
    1000,
    async (fixture, size) => {
      const handle = await fixture.beginConversation(size);
      const conversation = await fixture.getTargetHandle(handle);
      return measureMs(async () => {
        await fixture.transact('To', { end: { conversation } });
        await fixture.consume('From', handle, size, 'parley.Undelivered');
      });
    },
  ],
  'Move N waiting messages, and read them in the new group': [
    1000,
    async (fixture, size) => {
      const handle = await fixture.beginConversation(size);
      const [conversation, group] = [await fixture.getTargetHandle(handle), `${handle}-moved`];
      return measureMs(() =>
        fixture
          .transact('To', { move: { conversation, group } })
          .then(() => fixture.consume('To', group, size, 'Note')),
      );
    },
  ],
  'Sweep, with the queue age of N waiting conversations': [
    100,
    async (fixture, size) => {
      for (const _ of createIndexRange(size)) await fixture.beginConversation(1);
      return measureMedianMs(() => host.broker.runSweep());
    },
  ],
  'Send XML of N elements, validated against an XSD': [
    100,
    async (fixture, size) => {
      const conversation = await fixture.beginConversation();
      const lines = fixture.takeOrders(size).map(({ id, cents }) => `<line id="${id}" cents="${cents}"/>`);
      const messages = [{ type: 'Xml', body: JSON.stringify(`<order>${lines.join('')}</order>`) }];
      return measureMedianMs(() => fixture.transact('From', { send: { conversation, messages } }));
    },
  ],
  'Apply a catalog of N services': [1000, (fixture, size) => measureMs(() => addServices(fixture, size))],
  'Send under a catalog of N services': [
    1000,
    async (fixture, size) => {
      await addServices(fixture, size);
      const handle = await fixture.beginConversation();
      return measureMedianMs(() => fixture.send(handle, 1));
    },
  ],
  'Import T-SQL that creates N services': [
    100,
    (_, size) => {
      const text = createIndexRange(size)
        .map((index) => `CREATE QUEUE Q${index};\nCREATE SERVICE S${index} ON QUEUE Q${index} ([DEFAULT]);\nGO\n`)
        .join('');
      return measureMs(async () => {
        const { catalog } = await importScripts([{ file: 'services.sql', text }]);
        equal(Object.keys(catalog?.services ?? {}).length, size);
      });
    },
  ],
};

function addServices({ admin }: FeatureFixture, count: number): Promise<unknown> {
  const services = createIndexRange(count).map((index) => [`Service${index}`, { contracts: ['Features'] }]);
  return admin.applyCatalog({ services: Object.fromEntries(services) });
}

export const listTypicalSizes = (): [string, number][] =>
  Object.entries(features).map(([name, [typicalSize]]) => [name, typicalSize]);

/** Uses a new embedded host in this process, so that one feature's records do not slow the next. */
export function measureFeatureMs(name: string, size: number): Promise<number> {
  return withEmbeddedHost('embedded', async ({ observer }) => {
    await observer.admin.applyCatalog(featureCatalog);
    return (features[name] as [number, FeatureTimer])[1](new FeatureFixture(observer), size);
  });
}
