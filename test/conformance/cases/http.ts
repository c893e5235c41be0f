import { expect } from 'vitest';
import { END_MESSAGE } from '../../../test-support/builders.ts';
import { expectStatus, sendRawRequest } from '../../../test-support/raw-http.ts';
import { SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  const http = it.requires('http');

  http('runs a whole conversation in plain JSON', async (context) => {
    const { shop, stock, contract } = await context.createServicePair({
      types: SEAT_MESSAGE_TYPES,
      queue: { targetGroups: 'existing' },
    });
    const [conversationPath, queue] = [`/services/${shop.name}/conversations/order-1`, `/queues/${stock.queue}`];
    const statePath = `${queue}/state?group=${encodeURIComponent('show #1/é')}`;
    expect(await expectStatus(200, sendRawRequest(stock, `PUT ${statePath}`, { state: { left: 10 } }))).toEqual({
      state: { left: 10 },
    });
    await expectStatus(204, sendRawRequest(stock, `POST ${queue}/receive`, {}));

    const begin = { to: stock.name, contract, conversation: 'order-1', group: 'till', targetGroup: 'show #1/é' };
    const beginResult = await expectStatus(
      201,
      sendRawRequest(shop, `POST /services/${shop.name}/conversations`, begin),
    );
    expect(beginResult).toEqual({ conversation: 'order-1', group: 'till', sent: [] });
    const messages = [{ type: 'RequestSeats', body: { seats: 4 } }];
    expect(await expectStatus(201, sendRawRequest(shop, `POST ${conversationPath}/messages`, { messages }))).toEqual({
      sent: [{ sequence: 1 }],
    });

    const first = await expectStatus(200, sendRawRequest(stock, `POST ${queue}/receive`, { wait: 20 }));
    await expectStatus(200, sendRawRequest(stock, `POST ${queue}/renew`, { lock: first.lock, lockFor: '2m' }));
    await expectStatus(200, sendRawRequest(stock, `POST ${queue}/rollback`, { lock: first.lock }));
    const batch = await expectStatus(200, sendRawRequest(stock, `POST ${queue}/receive`, { wait: '20s', max: 10 }));
    expect(batch).toMatchObject({ group: 'show #1/é', state: { left: 10 }, attempt: 1 });
    const [id, conversation, sentAt] = Array(3).fill(expect.any(String));
    const received = { id, conversation, service: stock.name, from: shop.name, contract, sequence: 1, sentAt };
    expect(batch.messages).toEqual([{ ...received, ...messages[0] }]);

    const send = { conversation: batch.messages[0].conversation, messages: [{ type: 'SoldOut' }] };
    const commit = { lock: batch.lock, state: { left: 6 }, actions: [{ send }] };
    expect(await expectStatus(200, sendRawRequest(stock, `POST ${queue}/commit`, commit))).toEqual({
      results: [{ sent: [{ sequence: 1 }] }],
    });
    expect(await expectStatus(200, sendRawRequest(stock, `GET ${statePath}`))).toEqual({ state: { left: 6 } });

    await shop.expectMessages({ type: 'SoldOut', replyTo: 1, body: null });
    await shop.getEndpoint('order-1').waitForStatus(1, 'processed');
    expect(await expectStatus(200, sendRawRequest(shop, `GET ${conversationPath}/messages/1`))).toEqual({
      status: 'processed',
    });
    await expectStatus(
      200,
      sendRawRequest(shop, `POST ${conversationPath}/end`, { error: { code: 7, description: 'Closing.' } }),
    );
    expect(await expectStatus(200, sendRawRequest(shop, `GET ${conversationPath}`))).toMatchObject({
      state: 'ended',
      sent: 1,
      read: 1,
    });
    const last = await expectStatus(200, sendRawRequest(stock, `POST ${queue}/receive`, { wait: 20 }));
    expect(last.messages).toMatchObject([{ type: 'parley.Error', body: { code: 7, description: 'Closing.' } }]);
  });

  http('preserves the bytes of a body from request to response', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const body = '{ "id": 18446744073709551615, "price": 0.10, "é": "\\u00e9" }';
    const request = `{"actions": [{"begin": {"to": "${stock.name}", "contract": "DEFAULT", "messages": [ {"body": ${body} } ]}}]}`;
    await expectStatus(200, sendRawRequest(shop, `POST /services/${shop.name}/transactions`, request));
    expect((await sendRawRequest(stock, `POST /queues/${stock.queue}/receive`, { wait: 20 })).text).toContain(
      `"body":${body}`,
    );
  });

  http('accepts an Idempotency-Key on every write under /services', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const writes = {
      conversations: { to: stock.name, contract: 'DEFAULT', conversation: 'c', messages: [{ body: 1 }] },
      'conversations/c/messages': { messages: [{ body: 2 }] },
      transactions: { actions: [{ send: { conversation: 'c', messages: [{ body: 3 }] } }] },
      'conversations/c/end': {},
    };
    for (const [path, request] of Object.entries(writes)) {
      const write = () =>
        sendRawRequest(shop, `POST /services/${shop.name}/${path}`, request, { 'Idempotency-Key': path });
      const first = await write();
      expect(first.status).toBeLessThan(300);
      expect(await write()).toEqual(first);
    }
    await stock.expectMessages({ body: 1 }, { body: 2 }, { body: 3 }, END_MESSAGE);
  });

  http('accepts a request with no body when every field is optional', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    await expectStatus(204, sendRawRequest(stock, `POST /queues/${stock.queue}/receive`));
    await expectStatus(
      200,
      sendRawRequest(shop, `POST /services/${shop.name}/conversations/${initiator.conversation}/end`),
    );
    await stock.expectMessages(END_MESSAGE);
  });

  http('applies a catalog, or with ?dryRun=true only checks it', async (context) => {
    const { stock } = await context.createServicePair();
    const name = context.createUniqueName('Extra');
    const isInCatalog = async () =>
      name in (await expectStatus(200, sendRawRequest(stock, 'GET /admin/catalog'))).services;
    await expectStatus(200, sendRawRequest(stock, 'POST /admin/catalog?dryRun=true', { services: { [name]: {} } }));
    expect(await isInCatalog()).toBe(false);
    await expectStatus(200, sendRawRequest(stock, 'POST /admin/catalog', { services: { [name]: {} } }));
    expect(await isInCatalog()).toBe(true);
  });

  http('describes itself in OpenAPI 3.1', async (context) => {
    const { stock } = await context.createServicePair();
    const { openapi, paths } = await expectStatus(200, sendRawRequest(stock, 'GET /openapi.json'));
    expect(openapi).toMatch(/^3\.1\./);
    const documentedPaths = Object.keys(paths).map((path) => path.replaceAll(/\{\w+\}/g, '*'));
    const services = ['', '/*', '/*/messages', '/*/messages/*', '/*/end'].map(
      (suffix) => `/services/*/conversations${suffix}`,
    );
    const queues = ['receive', 'commit', 'rollback', 'renew', 'state'].map((suffix) => `/queues/*/${suffix}`);
    expect(documentedPaths).toEqual(
      expect.arrayContaining([...services, ...queues, '/services/*/transactions', '/admin/catalog']),
    );
  });
};
