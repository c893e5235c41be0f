import { deepEqual, equal } from 'node:assert';
import { catalogOf, contract, serve, service } from '../../src/index.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { type FeatureFixture, type FeatureTimer, measureMedianMs, measureMs } from './feature-fixture.ts';

const echoing = contract('Echoing', {
  Ask: { sentBy: 'initiator', format: 'json', replies: ['Answer'] },
  Answer: { sentBy: 'target', format: 'json' },
});
const caller = service('Caller', { initiates: [echoing] });
const echo = service('Echo', { accepts: [echoing] });

/** Runs `measure` while a worker replies to each `Ask` with its body. */
async function withEchoWorker(fixture: FeatureFixture, measure: () => Promise<number>): Promise<number> {
  await fixture.admin.applyCatalog(catalogOf([caller, echo]));
  const worker = serve(echo, { Ask: ({ body }, ctx) => ctx.reply('Answer', body) }).work(fixture.connection);
  return measure().finally(() => worker.stop());
}

const beginConversation = ({ connection }: FeatureFixture) => connection.as(caller).conversation(echo, echoing).begin();

export const libraryFeatures: Record<string, [typicalSize: number, FeatureTimer]> = {
  'N sequential requests with replies': [
    30,
    (fixture, count) =>
      withEchoWorker(fixture, async () => {
        const conversation = await beginConversation(fixture);
        return measureMs(async () => {
          for (const index of createIndexRange(count)) equal((await conversation.request('Ask', index)).body, index);
        });
      }),
  ],
  'N concurrent requests on one conversation, each by its own caller': [
    10,
    (fixture, count) =>
      withEchoWorker(fixture, async () => {
        const { handle } = await beginConversation(fixture);
        const sendRequest = async (index: number) =>
          (await fixture.connection.as(caller).reopen(handle, echoing).request('Ask', index)).body;
        return measureMs(async () =>
          deepEqual(await Promise.all(createIndexRange(count).map(sendRequest)), createIndexRange(count)),
        );
      }),
  ],
  'Request and reply behind N unread replies': [
    90,
    (fixture, count) =>
      withEchoWorker(fixture, async () => {
        const conversation = await beginConversation(fixture);
        await conversation.sendAll(createIndexRange(count).map((body) => ({ type: 'Ask', body })));
        return measureMedianMs(async (round) => equal((await conversation.request('Ask', round)).body, round));
      }),
  ],
};
