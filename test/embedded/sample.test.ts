import { testKit } from 'parley-broker/testing';
import { expect, onTestFinished, test } from 'vitest';
import { caller, counter, counting, handler } from './counter-app.ts';

test('the caller receives a total, and a reminder three weeks later', async () => {
  const kit = await testKit({ services: [caller], handlers: [handler] });
  onTestFinished(() => kit.close());
  const conversation = kit.as(caller).conversation(counter, counting, { targetGroup: 'apples' });

  await conversation.send('Add', 3);
  await kit.settle();
  expect(await conversation.receive()).toMatchObject({ type: 'Total', body: 3 });

  await conversation.timer({ name: 'reminder', after: '3w' });
  await kit.advance('20d');
  expect(await conversation.receive()).toBeUndefined();
  await kit.advance('1d');
  expect(await conversation.receive()).toMatchObject({ type: 'parley.Timer', body: { name: 'reminder' } });
});
