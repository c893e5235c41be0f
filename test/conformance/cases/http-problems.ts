import { expect } from 'vitest';
import { expectProblem, sendRawRequest } from '../../../test-support/raw-http.ts';
import { createPendingRequestFixture } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  const http = it.requires('http');
  const note = { messages: [{ type: 'Note', body: 'hello' }] };

  http('rejects malformed JSON, and JSON that is not a valid request', async (context) => {
    const { shop, expectUnchanged } = await createPendingRequestFixture(context);
    const send = (body) => sendRawRequest(shop, `POST /services/${shop.name}/conversations/order-1/messages`, body);
    const validJson = JSON.stringify(note);
    for (const text of ['{', validJson.slice(0, -1), `${validJson}x`, validJson.replace(']', ',]'), 'messages=1']) {
      await expectProblem(send(text), 'malformed_json');
    }
    for (const text of ['null', '[]', '7', '{}', '{"messages":{}}', '{"messages":[null]}']) {
      await expectProblem(send(text), 'invalid_request');
    }
    await expectProblem(send(`{"__proto__":{},${validJson.slice(1)}`), 'invalid_request', '__proto__');
    await expectUnchanged();
  });

  http('returns the HTTP status of each class of error', async (context) => {
    const { shop, stock, contract, expectUnchanged } = await createPendingRequestFixture(context);
    const conversations = `POST /services/${shop.name}/conversations`;
    const messages = `${conversations}/order-1/messages`;
    await expectProblem(sendRawRequest(shop, messages, { ...note, colour: 'red' }), 'invalid_request', 'colour');
    await expectProblem(sendRawRequest(shop, `${conversations}/order-2/messages`, note), 'unknown_conversation');
    const duplicateBegin = { to: stock.name, contract, targetGroup: 'show', conversation: 'order-1' };
    await expectProblem(sendRawRequest(shop, conversations, duplicateBegin), 'conversation_exists');
    await expectProblem(sendRawRequest(stock, `POST /queues/${stock.queue}/commit`, { lock: 'stale' }), 'lock_lost');
    await expectProblem(
      sendRawRequest(shop, messages, { messages: Array(1001).fill(note.messages[0]) }),
      'limit_exceeded',
    );
    await expectProblem(sendRawRequest(shop, messages, { messages: [{ type: 'SoldOut' }] }), 'wrong_sender');
    await expectUnchanged();
  });

  http('rejects an unknown route, method or query', async (context) => {
    const { shop, stock, expectUnchanged } = await createPendingRequestFixture(context);
    const conversationPath = `/services/${shop.name}/conversations/order-1`;
    await expectProblem(sendRawRequest(shop, `POST ${conversationPath}/close`, {}), 'unknown_route');
    await expectProblem(sendRawRequest(shop, `DELETE ${conversationPath}`), 'method_not_allowed');
    await expectProblem(sendRawRequest(shop, `GET ${conversationPath}/messages/first`), 'invalid_request', 'sequence');
    await expectProblem(sendRawRequest(stock, `GET /queues/${stock.queue}/state`), 'invalid_request', 'group');
    await expectProblem(
      sendRawRequest(stock, `PUT /queues/${stock.queue}/state?group=show`, {}),
      'invalid_request',
      'state',
    );
    await expectUnchanged();
  });

  http('rejects a mistyped dryRun parameter instead of applying the catalog', async (context) => {
    const { stock } = await context.createServicePair();
    const name = context.createUniqueName('Extra');
    for (const query of ['dryrun=true', 'dryRun=yes']) {
      await expectProblem(
        sendRawRequest(stock, `POST /admin/catalog?${query}`, { services: { [name]: {} } }),
        'invalid_request',
        /dryrun/i,
      );
    }
    expect((await stock.admin.catalog()).services).not.toHaveProperty(name);
  });

  http("does not let a body field override the path's service or handle", async (context) => {
    const { shop, expectUnchanged } = await createPendingRequestFixture(context);
    const kiosk = await context.createService('initiator', context.createUniqueName('Kiosk'));
    const end = (service, conversation, body) =>
      sendRawRequest(shop, `POST /services/${service}/conversations/${conversation}/end`, body);
    await expectProblem(end(kiosk.name, 'order-1', { service: shop.name }), 'invalid_request', 'service');
    await expectProblem(end(shop.name, 'order-2', { conversation: 'order-1' }), 'invalid_request', 'conversation');
    await expectUnchanged();
  });

  // An IAM grant matches a prefix of the raw path, so the kiosk's grant would authorize each of these paths.
  http('rejects a path that decoding or dot segments would change', async (context) => {
    const { shop, expectUnchanged } = await createPendingRequestFixture(context);
    const kiosk = await context.createService('initiator', context.createUniqueName('Kiosk'));
    for (const traversal of ['/../', '/%2e%2e/', '/.%2E/', '/..%2F', '/%252e%252e/', '/..\\']) {
      const { status } = await sendRawRequest(
        shop,
        `POST /services/${kiosk.name}${traversal}${shop.name}/conversations/order-1/end`,
        {},
      );
      expect([400, 403, 404], traversal).toContain(status);
    }
    await expectUnchanged();
  });
};
