import assert from 'node:assert/strict';
import type { IdempotentRequests } from '../fixture-types.ts';
import { EXACT_BODY, TRACEPARENT, USER_TABLE } from '../payloads.ts';
import { sendRequest } from '../send-request.ts';
import type { ScenarioRunner } from './scenario-runner.ts';

/** Sends a keyed request of each action kind, and commits. Property order differs from the schemas' on purpose. */
export async function createIdempotencyRecords(runner: ScenarioRunner): Promise<IdempotentRequests> {
  const receipts: IdempotentRequests = { http: {}, direct: {} };
  async function recordPost(name: string, path: string, body: string, headers: Record<string, string>): Promise<void> {
    const request = { method: 'POST', path, headers: { 'content-type': 'application/json', ...headers }, body };
    const response = await sendRequest(runner.host.url, request);
    assert(response.status < 300, `The request ${name} failed: ${response.body}`);
    receipts.http[name] = { request, response };
  }
  const postKeyed = (name: string, path: string, body: string) =>
    recordPost(name, `/services/Client${path}`, body, { 'idempotency-key': `key ${name}`, traceparent: TRACEPARENT });
  const note = `{"body": ${EXACT_BODY}, "type": "Note"}`;

  await postKeyed(
    'begin',
    '/conversations',
    `{"end": false, "lifetime": "2d", "priority": 3.0, "targetGroup": "keyed", "group": "keyed é",
      "messages": [${note}, {"type": "Request", "body": 1.0}], "conversation": "keyed", "contract": "Orders",
      "to": "Grouped"}`,
  );
  await postKeyed('beginMinimal', '/conversations', '{"to":"Server"}');
  await postKeyed('beginAndEnd', '/conversations', `{"to":"Server","end":true,"lifetime":1e5,"messages":[${note}]}`);
  await postKeyed('send', '/conversations/keyed/messages', `{ "messages": [${note}, {"type":"Note","body":1e2}] }`);
  await postKeyed('timerAfter', '/conversations/keyed/timer', '{"after": 1e5, "name": "after"}');
  await postKeyed('timerAt', '/conversations/keyed/timer', '{"at": "2101-01-01T01:00:00+01:00", "name": "at"}');
  await postKeyed('timerCancel', '/conversations/keyed/timer', '{"after": null}');
  await postKeyed('move', '/conversations/keyed/move', '{"group": "keyed moved"}');

  for (const name of ['keyedEnd', 'keyedEndWithError', 'keyedTransaction'])
    await runner.beginConversation(name, { messages: [] });
  await postKeyed('end', '/conversations/keyedEnd/end', '');
  await postKeyed('endWithError', '/conversations/keyedEndWithError/end', '{"error":{"description":"é","code":4.0}}');
  await postKeyed(
    'transaction',
    '/transactions',
    `{"actions": [
      {"begin": {"service": "Client", "messages": [${note}], "to": "Server"}},
      {"send": {"conversation": "keyedTransaction", "service": "Client", "messages": [${note}]}, "service": "Client"},
      {"timer": {"conversation": "keyedTransaction", "service": "Client", "after": "1d", "name": "t"}},
      {"move": {"conversation": "keyedTransaction", "service": "Client", "group": "transaction"}},
      {"end": {"conversation": "keyedTransaction", "service": "Client", "error": {"description": "d", "code": "c"}}}
    ]}`,
  );

  const { target } = await runner.recordConversation('keyed', 'Client', 'keyed');
  const batch = await runner.receiveBatch(target, { max: 3 });
  await recordPost(
    'commit',
    '/queues/Grouped/commit',
    `{"retryAfter": 0, "error": {"description": "Third failed.", "code": 5}, "unhandled": ["${batch.messages[0]?.id}"],
      "actions": [{"send": {"conversation": "${target.conversation}",
        "messages": [{"replyTo": 2, "body": 1e2, "type": "Reply"}]}}],
      "state": ${EXACT_BODY}, "count": 2, "lock": "${batch.lock}"}`,
    {},
  );
  const { lock } = await runner.receiveBatch((await runner.beginConversation('committed')).target);
  await recordPost('commitMinimal', '/queues/Server/commit', JSON.stringify({ lock }), {});

  const request = { actions: [{ begin: { messages: [{ body: EXACT_BODY, type: 'Note' }], to: 'Server' } }] };
  const put = { Item: { total: { N: '1.0' }, id: { S: 'order-1' } }, TableName: USER_TABLE };
  const options = {
    idempotencyKey: 'key #é🎭',
    writes: [{ Put: { ...put, ConditionExpression: 'attribute_not_exists(id)' } }],
  };
  const response = await runner.host.api.transact('Client', request, options);
  receipts.direct.userWrites = { service: 'Client', request, options, response };
  return receipts;
}
