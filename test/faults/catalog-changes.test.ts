import { describe, expect, test } from 'vitest';
import { startTestKit } from '../../test-support/test-kit.ts';

const buildQuotesCatalog = (replies: string[] | undefined) => ({
  contracts: {
    Quotes: {
      Ask: { sentBy: 'initiator', replies },
      Other: { sentBy: 'initiator', replies: ['Price'] },
      Price: { sentBy: 'target' },
      Declined: { sentBy: 'target' },
    },
  },
  services: { Shop: {}, Stock: { contracts: ['Quotes'] } },
});

describe.each([
  { newReplies: ['Price'], reply: 'Declined' },
  { newReplies: ['Declined'], reply: 'Price' },
  { newReplies: undefined, reply: 'Declined' },
])('when the replies of a request become $newReplies', ({ newReplies, reply }) => {
  test(`${reply} is still a valid reply in earlier conversations, and in no later one`, async () => {
    const { api, admin } = await startTestKit({ catalog: buildQuotesCatalog(['Price', 'Declined']) });

    const sendRequest = (conversation) =>
      api.transact('Shop', { actions: [{ begin: { to: 'Stock', conversation, messages: [{ type: 'Ask' }] } }] });
    async function sendReply() {
      const { lock, messages } = await api.receive('Stock', {});
      const send = { conversation: messages[0].conversation, messages: [{ type: reply, replyTo: 1 }] };
      return api.commit('Stock', { lock, actions: [{ send }] });
    }

    await sendRequest('old');
    await admin.applyCatalog(buildQuotesCatalog(newReplies));
    // A later, unrelated change must not remove the former replies from the catalog.
    await admin.applyCatalog({ ...buildQuotesCatalog(newReplies), queues: { other: {} } });
    await sendReply();
    const { lock, messages } = await api.receive('Shop', {});
    expect(messages).toMatchObject([{ type: reply, replyTo: 1 }]);
    await api.commit('Shop', { lock });
    expect((await api.conversation('Shop', 'old')).openRequests).toEqual([]);

    await sendRequest('new');
    await expect(sendReply()).rejects.toMatchObject({ code: 'invalid_reply' });
  });
});

test('a type that is no longer a request opens none, and its former reply can be sent on its own', async () => {
  const { api, admin } = await startTestKit({ catalog: buildQuotesCatalog(['Price', 'Declined']) });

  await api.transact('Shop', { actions: [{ begin: { to: 'Stock', conversation: 'c', messages: [{ type: 'Ask' }] } }] });
  await admin.applyCatalog(buildQuotesCatalog(undefined));
  const messages = [{ type: 'Ask' }, { type: 'Other' }];
  await api.transact('Shop', { actions: [{ send: { conversation: 'c', messages } }] });

  const requestBatch = await api.receive('Stock', { max: 3 });
  const send = {
    conversation: requestBatch.messages[0].conversation,
    messages: [{ type: 'Declined' }, { type: 'Declined' }],
  };
  await api.commit('Stock', { lock: requestBatch.lock, actions: [{ send }] });
  const replyBatch = await api.receive('Shop', { max: 2 });
  expect(replyBatch.messages.map(({ replyTo }) => replyTo)).toEqual([1, undefined]);
});
