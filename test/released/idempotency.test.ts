import { describe, expect, test } from 'vitest';
import type { HttpExchange, IdempotentRequests } from './fixture-types.ts';
import { getConversation, openFixture } from './open-fixture.ts';
import { idempotentRequests } from './read-fixture.ts';
import { sendRequest } from './send-request.ts';

const parseBody = (text: string) => JSON.parse(text || '{}');

describe.each(['rows', 'data-directory'] as const)('format 1 %s', (source) => {
  test('a repeated keyed request or commit gets the first response and is not applied again', async () => {
    const { url, api, consumeMessages } = await openFixture({ source });
    expect(Object.keys(idempotentRequests.http)).toHaveLength(13);
    for (const [name, { request, response }] of Object.entries(idempotentRequests.http)) {
      const { status, body } = await sendRequest(url, request);
      expect.soft({ name, status, body: parseBody(body) }).toMatchObject({
        name,
        status: response.status,
        body: parseBody(response.body),
      });
    }
    expect(await api.conversation('Client', 'keyed')).toMatchObject({ sent: 4, group: 'keyed moved' });
    expect(await consumeMessages(getConversation('keyed').initiator)).toMatchObject([
      { type: 'parley.Undelivered' },
      { type: 'Reply', replyTo: 2, body: '1e2' },
    ]);
  });

  test('a repeated direct request with user writes gets the first response', async () => {
    const { api } = await openFixture({ source });
    const { service, request, options, response } = idempotentRequests.direct
      .userWrites as IdempotentRequests['direct'][string];
    expect(await api.transact(service, request, options)).toMatchObject(response as object);
  });

  test.each([
    ['send', 'idempotency_mismatch'],
    ['commit', 'lock_lost'],
  ])('a repeated %s with a different message body is rejected with %s', async (name, code) => {
    const { url } = await openFixture({ source });
    const { request } = idempotentRequests.http[name] as HttpExchange;
    const { status, body } = await sendRequest(url, { ...request, body: request.body.replaceAll('1e2', '101') });
    expect({ status, body: parseBody(body) }).toMatchObject({ status: 409, body: { code } });
  });
});
